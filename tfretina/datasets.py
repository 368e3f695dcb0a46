"""Opening a dataset by its TFDS name or its folder."""

import importlib.util
from pathlib import Path

from tfretina.data.example import Dataset
from tfretina.data.folder import open_folder
from tfretina.errors import UsageError

NAMES = ("drive", "stare", "chase_db1", "hrf", "iostar", "fives", "rite", "hrf_av", "synthetic")


def open_dataset(name_or_folder: str, manual_dir: Path | None = None) -> Dataset:
    """Open `drive`, `stare/loo_im0001` and so on, preparing it on first use, or a folder of photos and labels.

    A name wins over a folder of the same name, which is written `./drive`. Neither imports TensorFlow.
    """
    text = str(name_or_folder)
    name, _, config = text.partition("/")
    is_folder = bool(text) and Path(text).expanduser().is_dir()
    if is_folder and (text != name or name not in NAMES):
        return open_folder(Path(text).expanduser())
    if name.lower() not in NAMES:
        raise UsageError(f"{text!r} is neither a folder nor a dataset. The datasets are {', '.join(NAMES)}.")
    if manual_dir is not None and not Path(manual_dir).exists():
        raise UsageError(f"The manual folder {manual_dir} does not exist.")
    if importlib.util.find_spec("tensorflow_datasets") is None:
        raise UsageError(f"{name} needs tensorflow-datasets. Run `pip install .` in the clone, or give a folder.")
    from tfretina.datasets_tfds import make_builder

    return make_builder(name.lower(), config).open(manual_dir)
