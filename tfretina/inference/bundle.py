"""Finding a model's files from what the user names."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from tfretina.errors import TfretinaError
from tfretina.inference.card import MAIN, ModelCard

BUNDLED = Path(__file__).resolve().parents[1] / "bundled"
DEFAULT_MODEL, OPEN_MODEL = "fundus", "fundus-open"
CARD_FILE, KERAS_FILE, TFLITE_FILE, RUN_FILE = "model.json", f"{MAIN}.keras", f"{MAIN}.tflite", "run.json"


@dataclass(frozen=True)
class ModelFiles:
    card: ModelCard
    path: Path
    """A folder, or a single `.tflite`."""
    stored_card: bytes
    """The card as it is stored, which no migration changes."""

    def find(self, role: str, suffix: str) -> Path | None:
        file = self.path / f"{role}{suffix}" if self.path.is_dir() else self.path
        return file if file.is_file() and (file != self.path or suffix == ".tflite") else None

    def keras_file(self, role: str = MAIN) -> Path:
        if file := self.find(role, ".keras"):
            return file
        raise TfretinaError(f"{self.path} has no Keras weights. Give the folder that `tfretina fit` wrote.")

    def tflite_file(self, role: str = MAIN) -> Path:
        if file := self.find(role, ".tflite"):
            return file
        folder = shlex.quote(str(self.path))
        raise TfretinaError(
            f"{self.path} has no {role}.tflite yet. Make it with: tfretina export {folder} --tflite -o {folder}"
        )


def bundled_names() -> list[str]:
    return sorted(card.parent.name for card in BUNDLED.glob(f"*/{CARD_FILE}"))


def is_bare_network(model: str | Path | None) -> bool:
    """Whether this names a user's own `.keras` file, which has no card."""
    path = Path(model or "").expanduser()
    return path.suffix == ".keras" and not (path.name == KERAS_FILE and path.with_name(CARD_FILE).is_file())


def open_model(model: str | Path | None = None) -> ModelFiles:
    """`model` is a run folder, an export folder, a `.tflite` or a bundled model's name."""
    path = BUNDLED / DEFAULT_MODEL if model is None else Path(model).expanduser()
    # A folder of photos that happens to share a bundled model's name must not hide the model.
    if str(model) in bundled_names() and not any((path / name).exists() for name in (CARD_FILE, TFLITE_FILE, RUN_FILE)):
        path = BUNDLED / str(model)
    if is_bare_network(path) and path.is_file():
        file = shlex.quote(str(path))
        raise TfretinaError(
            f"{path} is a bare Keras network. Make a model of it with `tfretina export {file} -o DIR`, "
            f"or train it with `tfretina fit --model {file}`."
        )
    if path.name in (CARD_FILE, KERAS_FILE) and path.is_file():
        path = path.parent
    try:
        return _open_file(path) if path.is_file() else _open_folder(path)
    except TfretinaError as error:
        raise TfretinaError(f"Cannot use {path} as a model. {error}") from error


def _card_in(tflite: Path) -> bytes:
    from tfretina.inference.flatbuffer import stored_card  # needs LiteRT, which training on JAX does without

    return stored_card(tflite.read_bytes())


def _open_file(path: Path) -> ModelFiles:
    stored = _card_in(path)
    return ModelFiles(replace(ModelCard.from_json(stored), networks={}), path, stored)


def _open_folder(folder: Path) -> ModelFiles:
    card, tflite, keras = (folder / name for name in (CARD_FILE, TFLITE_FILE, KERAS_FILE))
    if card.is_file() and (tflite.is_file() or keras.is_file()):
        stored = card.read_bytes()
    elif (folder / RUN_FILE).is_file():  # `fit` writes the card last
        raise TfretinaError("Its training has not finished. Run the same `tfretina fit` command again.")
    elif tflite.is_file():
        stored = _card_in(tflite)
    else:
        raise TfretinaError(
            f"It {'holds no model' if folder.exists() else 'does not exist'}. Give a folder written by "
            f"`tfretina fit` or `tfretina export`, a .tflite, or a bundled model: {', '.join(bundled_names())}."
        )
    return ModelFiles(ModelCard.from_json(stored), folder, stored)
