"""Vessel measurements from masks."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfretina.morphometry.columns import ALL_COLUMNS, SEGMENT_COLUMNS, SUMMARY_COLUMNS
    from tfretina.morphometry.eye import measure
    from tfretina.morphometry.measurements import Measurements, summarise
    from tfretina.morphometry.tree import Segment, VesselTree, trace
    from tfretina.morphometry.voting import vote

__all__ = [
    "ALL_COLUMNS",
    "SEGMENT_COLUMNS",
    "SUMMARY_COLUMNS",
    "Measurements",
    "Segment",
    "VesselTree",
    "measure",
    "summarise",
    "trace",
    "vote",
]
_MODULES = {
    "columns": ("ALL_COLUMNS", "SEGMENT_COLUMNS", "SUMMARY_COLUMNS"),
    "eye": ("measure",),
    "measurements": ("Measurements", "summarise"),
    "tree": ("Segment", "VesselTree", "trace"),
    "voting": ("vote",),
}


def __getattr__(name: str) -> object:
    # Loaded on first use: every photo's row needs `disc`, and only some need the tracing.
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
