"""TFDS builders. Importing this package registers them, so that `tfds.load("drive")` works."""

from tfretina.errors import UsageError

from .builder import VesselBuilder
from .chase_db1.chase_db1_dataset_builder import Builder as ChaseDb1
from .drive.drive_dataset_builder import Builder as Drive
from .fives.fives_dataset_builder import Builder as Fives
from .hrf.hrf_dataset_builder import Builder as Hrf
from .hrf_av.hrf_av_dataset_builder import Builder as HrfAv
from .iostar.iostar_dataset_builder import Builder as Iostar
from .rite.rite_dataset_builder import Builder as Rite
from .stare.stare_dataset_builder import Builder as Stare
from .synthetic.synthetic_dataset_builder import Builder as Synthetic

BUILDERS: dict[str, type[VesselBuilder]] = {
    builder.name: builder for builder in (Drive, Stare, ChaseDb1, Hrf, Iostar, Fives, Rite, HrfAv, Synthetic)
}


def make_builder(name: str, config: str = "") -> VesselBuilder:
    configs = [config.name for config in BUILDERS[name].BUILDER_CONFIGS]
    if config and config not in configs:
        choices = f"Its configs are {', '.join(configs)}." if configs else "It has none; see also --split."
        raise UsageError(f"{name} has no config {config!r}. {choices}")
    return BUILDERS[name](config=config or None)
