"""What the checks of an export found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Agreement:
    """Between an export's probabilities and Keras's, on the sample photo. With several outputs, the worst."""

    largest_difference: float
    mean_difference: float
    dice: float
    """Of the two masks."""


@dataclass(frozen=True)
class Report:
    name: str
    """Of the file or folder, within the export folder."""
    size_bytes: int
    interface: str
    latency_ms: float
    agreement: Agreement
    terms: list[str]
    """Of each set that the weights learnt from."""
    operators: dict[str, int] | None = None
    """TFLite only."""
    gpu_obstacle: str | None = None
    """None if TensorFlow's analyser has found that the GPU delegate runs every operator."""
