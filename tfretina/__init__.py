"""Find the blood vessels in photographs of the retina. Research software, not a medical device."""

from typing import TYPE_CHECKING

from tfretina.errors import TfretinaError

if TYPE_CHECKING:
    from tfretina.inference.segmenter import Segmentation, Segmenter

__version__ = "0.1.0"
__all__ = ["Segmentation", "Segmenter", "TfretinaError"]


def __getattr__(name: str) -> object:
    # Loaded on first use: `--help` and training on JAX need no LiteRT.
    if name in ("Segmentation", "Segmenter"):
        from tfretina.inference import segmenter

        return getattr(segmenter, name)
    raise AttributeError(f"module 'tfretina' has no attribute {name!r}")
