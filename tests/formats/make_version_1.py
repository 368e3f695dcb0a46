"""How version_1.zip was made. It runs on tfretina 0.1.0 (commit 3626b18) only, in an empty folder.

The archive is never made again: it stands for what users of that release have on their disks.
"""

import os
import shutil
from functools import partial
from pathlib import Path

os.environ["TFDS_DATA_DIR"] = "tfds"

from tfretina.cohort import Settings, predict_cohort
from tfretina.data.sources import open_dataset
from tfretina.data.synthetic import generate
from tfretina.datasets_tfds.synthetic import synthetic_dataset_builder
from tfretina.export import export_model
from tfretina.imaging.writing import write_image
from tfretina.training import loop
from tfretina.training.fitting import fit
from tfretina.training.recipe import load_recipe

SMALL = {"min_size": 128, "max_size": 192, "patch_size": 32, "batch_size": 4, "steps": 200, "validations": 4}
MOBILE = load_recipe().changed(
    SMALL | {"network_options": {"widths": [8, 8], "encoder_depths": [1, 0], "decoder_depths": [0]}}
)
BSCN = load_recipe(network="bscn").changed(
    SMALL | {"steps": 20, "network_options": {"width": 0.01, "dilation_layers": 0, "imagenet": False}}
)


class Killer(loop.Observer):
    def stepped(self, progress, done, loss):
        if progress.step == 120:
            raise SystemExit


for seed in range(3):
    write_image(Path(f"clinic/images/{seed}.png"), generate(seed, 192).image)
    write_image(Path(f"clinic/labels/{seed}.png"), generate(seed, 192).vessels)
fit(["clinic"], "finished_run", MOBILE)
fit(["clinic"], "bscn_run", BSCN)
loop.CHECKPOINT_SECONDS = 0
try:
    fit(["clinic"], "killed_run", MOBILE, observer=Killer())
except SystemExit:
    export_model("finished_run", "export", size=128, saved_model=True)
predict_cohort("clinic/images", "predictions", Settings(["probability"], True, screen=False), model="finished_run")
synthetic_dataset_builder.generate = partial(generate, size=128)
open_dataset("synthetic")
for picture in Path().glob("*_run/*.png"):
    picture.unlink()
shutil.make_archive("../version_1", "zip")
