"""Find the blood vessels in photographs of the retina. Research software, not a medical device."""

from pathlib import Path
from typing import TYPE_CHECKING

from tfretina.errors import TfretinaError

if TYPE_CHECKING:
    from tfretina.analysis import Segmentation, Segmenter

__version__ = "0.1.0"
__all__ = ["Segmentation", "Segmenter", "TfretinaError"]

# Python started in a clone finds this folder before the installed package, and two subpackages lie beside it.
if (Path(__file__).parents[1] / "datasets_tfds").is_dir():
    __path__.append(str(Path(__file__).parents[1]))


def __getattr__(name: str) -> object:
    # Loaded on first use: `--help` and training on JAX need no LiteRT.
    if name in ("Segmentation", "Segmenter"):
        from tfretina import analysis

        return getattr(analysis, name)
    raise AttributeError(f"module 'tfretina' has no attribute {name!r}")
