"""Finding a model's files from what the user names."""

from dataclasses import dataclass
from pathlib import Path

from tfretina.errors import TfretinaError
from tfretina.inference.card import ModelCard

BUNDLED = Path(__file__).resolve().parents[1] / "bundled"
DEFAULT_MODEL = "fundus"
CARD_FILE, KERAS_FILE, TFLITE_FILE = "model.json", "model.keras", "model.tflite"


@dataclass(frozen=True)
class ModelFiles:
    card: ModelCard
    tflite: Path | None
    keras: Path | None

    def keras_file(self) -> Path:
        if self.keras is None:
            raise TfretinaError(f"{self.tflite} has no Keras weights. Give the folder that `tfretina fit` wrote.")
        return self.keras


def open_model(model: str | Path | None = None) -> ModelFiles:
    """`model` is a run folder, an export folder, a `.tflite` or a bundled model's name."""
    path = BUNDLED / DEFAULT_MODEL if model is None else Path(model).expanduser()
    # A folder of photos that happens to share a bundled model's name must not hide the model.
    if str(model) == DEFAULT_MODEL and not (path / CARD_FILE).exists():
        path = BUNDLED / DEFAULT_MODEL
    if path.name in (CARD_FILE, KERAS_FILE) and path.is_file():
        path = path.parent
    try:
        return _open_file(path) if path.is_file() else _open_folder(path)
    except TfretinaError as error:
        raise TfretinaError(f"Cannot use {path} as a model. {error}") from error


def _open_file(path: Path) -> ModelFiles:
    from tfretina.inference.flatbuffer import read_card  # needs LiteRT, which training on JAX does without

    return ModelFiles(read_card(path.read_bytes()), path, None)


def _open_folder(folder: Path) -> ModelFiles:
    card, tflite, keras = (folder / name for name in (CARD_FILE, TFLITE_FILE, KERAS_FILE))
    if card.is_file() and (tflite.is_file() or keras.is_file()):
        present = [path if path.is_file() else None for path in (tflite, keras)]
        return ModelFiles(ModelCard.from_json(card.read_bytes()), *present)
    if tflite.is_file():
        return _open_file(tflite)
    if (folder / "run.json").is_file():
        raise TfretinaError("Its training has not finished. Run the same `tfretina fit` command again.")
    raise TfretinaError(
        f"It {'holds no model' if folder.exists() else 'does not exist'}. Give a folder written by `tfretina fit`, "
        f"a .tflite written by `tfretina export`, or the bundled model's name, {DEFAULT_MODEL}."
    )
