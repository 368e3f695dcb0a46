"""All that is needed to use a model. Stored as `model.json` and inside each `.tflite`."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from tfretina.errors import TfretinaError
from tfretina.kinds import Form

FORMAT_VERSION = 2
MAIN = "model"
"""The role of the network that every model has. A network's role is also the stem of its files."""


@dataclass(frozen=True)
class TrainingSet:
    """The photos of one dataset that shaped a network, validation photos included."""

    name: str
    terms: str
    ids: list[str]
    fingerprints: list[str]
    validation_ids: list[str]
    is_public: bool = False

    @property
    def public_name(self) -> str:
        """A folder's name can be a patient's."""
        return self.name if self.is_public else "a private set"


@dataclass(frozen=True)
class Output:
    """A network gives a map as (N, H, W, channels), a point as a map that peaks there, and a score as (N, channels)."""

    name: str
    kind: Form = "map"
    channels: int = 1
    threshold: float = 0.5
    """The lowest value at which a pixel belongs to the map, or a peak counts as the point."""


@dataclass(frozen=True)
class ModelCard:
    """Describes one network. The main network's card also holds those of the model's others."""

    network: str
    min_size: int
    max_size: int
    """What the network sees keeps its own diameter in pixels, held between these two."""
    network_options: dict[str, Any] = field(default_factory=dict)
    view: str = "field"
    """What the network sees: the `field` of view alone, or any part of the `picture`, stretched to a square."""
    inputs: list[str] = field(default_factory=list)
    """Maps from the model's other networks, which follow red, green and blue as channels from 0 to 255."""
    outputs: list[Output] = field(default_factory=lambda: [Output("vessels")])
    tuned_threshold: float = 0.5
    """What was folded into the last bias, so that the vessels are cut at 0.5."""
    threshold_source: str = "not tuned"
    tile_size: int | None = None
    tile_stride: int | None = None
    """If set, prediction averages overlapping square tiles."""
    packed_size: int | None = None
    packed_margin: int = 0
    """If set, prediction packs the frame into squares of this side, with this much overlap round each piece."""
    training_sets: list[TrainingSet] = field(default_factory=list)
    quantization: str = "none"
    networks: dict[str, "ModelCard"] = field(default_factory=dict)
    """The model's other networks, by role."""

    @property
    def threshold(self) -> float:
        """The cut for the first output."""
        return self.outputs[0].threshold

    @property
    def input_channels(self) -> int:
        return 3 + len(self.inputs)

    @property
    def by_role(self) -> dict[str, "ModelCard"]:
        return {MAIN: self, **self.networks}

    def to_json(self) -> str:
        return json.dumps({**asdict(self), "threshold": self.threshold, "format_version": FORMAT_VERSION}, indent=1)

    @classmethod
    def from_json(cls, text: str | bytes) -> "ModelCard":
        try:
            fields = json.loads(text)
            version = fields.pop("format_version")
            if version > FORMAT_VERSION:
                raise TfretinaError(
                    f"The model has format {version}, and this tfretina reads up to {FORMAT_VERSION}. Upgrade tfretina."
                )
            del fields["threshold"]  # repeats the first output's, for apps
            return cls._from_fields(_from_version_1(fields) if version == 1 else fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise TfretinaError(
                f"The model's description is damaged or was not written by tfretina ({error})."
            ) from error

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> "ModelCard":
        nested: dict[str, Any] = {
            "outputs": [Output(**entry) for entry in fields["outputs"]],
            "training_sets": [TrainingSet(**entry) for entry in fields["training_sets"]],
            "networks": {role: cls._from_fields(card) for role, card in fields["networks"].items()},
        }
        return cls(**fields | nested)


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """It knew one network, which gave vessels, and told a folder from a public set only by its name and terms."""
    public = ("drive", "stare", "chase_db1", "hrf", "iostar", "fives", "synthetic")
    for entry in fields["training_sets"]:
        entry["is_public"] = entry["name"].partition("/")[0] in public and "a folder" not in entry["terms"]
    return fields | {"outputs": [{"name": "vessels"}], "networks": {}}
