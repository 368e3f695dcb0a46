"""Find the blood vessels in photographs of the retina. Research software, not a medical device."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from tfretina.errors import TfretinaError

if TYPE_CHECKING:
    from tfretina.analysis import Segmentation, Segmenter
    from tfretina.cohort import Settings, predict_cohort
    from tfretina.data.example import Dataset, Example
    from tfretina.datasets import open_dataset
    from tfretina.evaluation.scoring import compare, evaluate
    from tfretina.export import export_model
    from tfretina.imaging.photos import read_photo
    from tfretina.models import load_network
    from tfretina.morphometry import measure
    from tfretina.training.fitting import fit
    from tfretina.training.loop import Observer
    from tfretina.training.recipe import load_recipe

__version__ = "0.2.0"
__all__ = [
    "Dataset",
    "Example",
    "Observer",
    "Segmentation",
    "Segmenter",
    "Settings",
    "TfretinaError",
    "compare",
    "evaluate",
    "export_model",
    "fit",
    "load_network",
    "load_recipe",
    "measure",
    "open_dataset",
    "predict_cohort",
    "read_photo",
]
_MODULES = {
    "analysis": ("Segmentation", "Segmenter"),
    "cohort": ("Settings", "predict_cohort"),
    "data.example": ("Dataset", "Example"),
    "datasets": ("open_dataset",),
    "evaluation.scoring": ("compare", "evaluate"),
    "export": ("export_model",),
    "imaging.photos": ("read_photo",),
    "models": ("load_network",),
    "morphometry": ("measure",),
    "training.fitting": ("fit",),
    "training.loop": ("Observer",),
    "training.recipe": ("load_recipe",),
}

# Python started in a clone finds this folder before the installed package, and two subpackages lie beside it.
if (Path(__file__).parents[1] / "datasets_tfds").is_dir():
    __path__.append(str(Path(__file__).parents[1]))


def __getattr__(name: str) -> object:
    # Loaded on first use: `--help` needs no NumPy, prediction no TensorFlow, and training on JAX no LiteRT.
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module 'tfretina' has no attribute {name!r}")
