"""What to train and how. Presets are plain data in `recipes/`; a user's TOML file overrides any key."""

import tomllib
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import tomli_w

from tfretina.errors import UsageError
from tfretina.inference.bundle import open_model
from tfretina.inference.card import MAIN

PRESETS = Path(__file__).with_name("recipes")
NETWORK_NAMES = ("mobile", "overview", "av", "bscn", "inception")
CUSTOM = "custom"
"""Stands for a user's own network."""


def _one_of(*choices: Any) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


def _between(low: float, high: float, default: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Recipe:
    """docs/training.md describes each key."""

    network: str = _one_of(*NETWORK_NAMES, CUSTOM)
    role: str = _one_of(MAIN, "overview", "av")
    view: str = _one_of("field", "picture")
    inputs: list[str] = field(default_factory=list)
    min_size: int = _between(32, 4096, default=704)
    max_size: int = _between(32, 4096, default=1152)
    patch_size: int = _between(16, 1024, default=96)
    batch_size: int = _between(1, 4096, default=12)
    steps: int = _between(1, 10**9, default=20_000)
    patch_pool: int = _between(0, 10**9, default=0)
    augmentation: str = _one_of("standard", "robust", "clinic", "scenes", "bscn", "jitter", "none")
    plain_share: float = _between(0, 1, default=0)
    shrunk_share: float = _between(0, 1, default=0)
    loss: str = _one_of("cross_entropy_dice", "cross_entropy", "euclidean", "balanced")
    optimizer: str = _one_of("adamw", "muon", "sgd")
    learning_rate: float = _between(1e-9, 1e9, default=0.005)
    schedule: str = _one_of("cosine", "polynomial", "exponential")
    warmup: float = _between(0, 0.5, default=0.02)
    weight_decay: float = _between(0, 1, default=0.02)
    batch_norm: str = _one_of("learn", "frozen")
    precision: str = _one_of("float32", "mixed_bfloat16")
    xla: bool | str = _one_of("auto", True, False)
    validation_share: float = _between(0.001, 0.5, default=0.1)
    validations: int = _between(1, 1000, default=10)
    keep: str = _one_of("best", "last")
    start_share: float = _between(0, 0.9, default=0)
    threshold: str = _one_of("dice", "otsu")
    tile_stride: int = _between(0, 1024, default=0)
    packed_size: int = _between(0, 1024, default=0)
    packed_margin: int = _between(0, 256, default=0)
    synthetic_share: float = _between(0.001, 1, default=0.05)
    shares: dict[str, float] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)
    network_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key in fields(self):
            value = getattr(self, key.name)
            if "choices" in key.metadata and value not in key.metadata["choices"]:
                choices = ", ".join(map(str, key.metadata["choices"])).lower()
                raise UsageError(f"Unknown {key.name} {value!r}. Choose from: {choices}.")
            if "range" in key.metadata:
                low, high = key.metadata["range"]
                if type(value) not in (int, key.type) or not low <= value <= high:
                    kind = "a whole number" if key.type is int else "a number"
                    raise UsageError(f"{key.name} must be {kind} from {low} to {high}, not {value!r}.")
        if self.min_size > self.max_size:
            raise UsageError(f"min_size ({self.min_size}) exceeds max_size ({self.max_size}).")
        if self.tile_stride > self.patch_size or (self.tile_stride and self.patch_size % 32):
            raise UsageError("tile_stride needs a patch_size that is at least as large, and a multiple of 32.")
        if self.packed_size and (self.packed_size % 16 or self.packed_margin % 8 or self.view != "field"):
            raise UsageError('packed_size must be a multiple of 16 and packed_margin of 8, with view = "field".')
        if self.packed_size and self.packed_size < 4 * self.packed_margin:
            raise UsageError("packed_size must be at least four times packed_margin.")
        if self.view == "picture" and not self.min_size == self.patch_size == self.max_size:
            raise UsageError("A whole picture has one size: min_size, max_size and patch_size must be equal.")
        if (self.augmentation == "scenes" and self.view != "picture") or (self.view == "picture" and self.inputs):
            raise UsageError('The augmentation "scenes" needs view = "picture", and that view takes no inputs.')
        if not isinstance(self.terms, dict) or not all(isinstance(text, str) for text in self.terms.values()):
            raise UsageError('terms must be a table of texts by dataset, such as {idrid = "CC BY 4.0"}.')
        shares = self.shares.values() if isinstance(self.shares, dict) else [None]
        if not all(isinstance(share, int | float) and 0 < share < 1e6 for share in shares):
            raise UsageError("shares must be a table of positive numbers by dataset, such as {idrid = 4}.")
        if not isinstance(self.inputs, list):
            raise UsageError('inputs must be a list of maps, such as ["vessels"].')
        if self.patch_size % 2:
            raise UsageError(f"patch_size must be even, such as {self.patch_size + 1}.")

    def changed(self, changes: dict[str, Any]) -> "Recipe":
        """A copy with these keys replaced; `network_options` are merged."""
        known = [key.name for key in fields(self)]
        if unknown := sorted(changes.keys() - known):
            raise UsageError(f"Unknown recipe key {unknown[0]!r}. The keys are: {', '.join(known)}.")
        options = changes.get("network_options", {})
        if not isinstance(options, dict):
            raise UsageError("network_options must be a table: [network_options]")
        return replace(self, **{**changes, "network_options": {**self.network_options, **options}})

    def to_toml(self) -> str:
        return tomli_w.dumps(asdict(self))


def network_named(model: str | Path | None) -> str | None:
    """The recipes' name for what `--model` gives: one of our networks, or a `.keras` file."""
    if model is None or model in NETWORK_NAMES:
        return None if model is None else str(model)
    if Path(model).suffix != ".keras":
        raise UsageError(
            f"Unknown network {str(model)!r}. Choose from {', '.join(NETWORK_NAMES)}, or give a .keras file. "
            "To fine-tune a trained model, use --from."
        )
    if not Path(model).expanduser().is_file():
        raise UsageError(f"{model} does not exist.")
    return CUSTOM


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}") from error


def load_recipe(name: str = "default", network: str | None = None, start_from: str | Path | None = None) -> Recipe:
    """A preset of `network` (by default `mobile`), or a TOML file over that network's default preset.

    A model to `start_from` brings its network and working sizes, and a gentler schedule.

    >>> load_recipe("paper", "bscn").changed({"steps": 1000})

    Raises:
        UsageError: for an unknown preset or key, or a value out of range.
    """
    changes = _read(Path(name)) if Path(name).is_file() else {}
    model = None if start_from is None else open_model(start_from).card
    chosen = network or changes.get("network") or (model.network if model else "mobile")
    presets = _read(PRESETS / f"{Recipe(network=chosen).network}.toml")
    preset = presets.get("default" if Path(name).is_file() else name)
    if preset is None:
        raise UsageError(f"{name!r} is neither a file nor a recipe for {chosen}. Choose from: {', '.join(presets)}.")
    if "based_on" in preset:
        preset = presets[preset.pop("based_on")] | preset
    fine_tuning = preset.pop("fine_tuning", {})
    recipe = Recipe(network=chosen).changed(preset)
    parent = model and model.by_role.get(changes.get("role", recipe.role))
    for other in (changes.get("network"), parent and parent.network):
        if other and other != chosen:
            raise UsageError(f"The options, the recipe and the model to start from disagree: {chosen} or {other}?")
    if parent:
        recipe = replace(
            recipe,
            **{key: getattr(parent, key) for key in ("network_options", "view", "inputs", "min_size", "max_size")},
            patch_size=parent.max_size if parent.view == "picture" else recipe.patch_size,
            learning_rate=recipe.learning_rate / 10,
            steps=recipe.steps // 10,
            batch_norm="frozen",
        ).changed(fine_tuning)
    return recipe.changed(changes)
