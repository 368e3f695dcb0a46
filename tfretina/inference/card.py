"""All that is needed to use a model. Stored as `model.json` and inside the `.tflite`."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from tfretina.errors import TfretinaError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class TrainingSet:
    """The photos of one dataset that shaped a model, validation photos included."""

    name: str
    terms: str
    ids: list[str]
    fingerprints: list[str]
    validation_ids: list[str]


@dataclass(frozen=True)
class ModelCard:
    network: str
    min_size: int
    max_size: int
    """The field of view keeps its own diameter in pixels, held between these two."""
    network_options: dict[str, Any] = field(default_factory=dict)
    threshold: float = 0.5
    """The cut for the model's output. Always 0.5: `tuned_threshold` is folded into the last bias."""
    tuned_threshold: float = 0.5
    threshold_source: str = "not tuned"
    tile_size: int | None = None
    tile_stride: int | None = None
    """If set, prediction averages overlapping square tiles."""
    training_sets: list[TrainingSet] = field(default_factory=list)
    quantization: str = "none"
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1)

    @classmethod
    def from_json(cls, text: str | bytes) -> "ModelCard":
        try:
            fields = json.loads(text)
            if fields["format_version"] > FORMAT_VERSION:
                raise TfretinaError(
                    f"The model has format {fields['format_version']}, and this tfretina reads up to "
                    f"{FORMAT_VERSION}. Upgrade tfretina."
                )
            fields["training_sets"] = [TrainingSet(**entry) for entry in fields["training_sets"]]
            return cls(**fields)
        except (ValueError, KeyError, TypeError) as error:
            raise TfretinaError(
                f"The model's description is damaged or was not written by tfretina ({error})."
            ) from error
