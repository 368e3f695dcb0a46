"""Vessel measurements from masks."""

from tfretina.morphometry.columns import ALL_COLUMNS, SEGMENT_COLUMNS, SUMMARY_COLUMNS
from tfretina.morphometry.eye import measure
from tfretina.morphometry.measurements import Measurements, summarise
from tfretina.morphometry.tree import Segment, VesselTree, trace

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
]
