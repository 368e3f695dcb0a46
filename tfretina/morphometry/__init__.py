"""Vessel measurements from masks."""

from tfretina.morphometry.measurements import SEGMENT_COLUMNS, SUMMARY_COLUMNS, Measurements, measure, summarise
from tfretina.morphometry.tree import Segment, VesselTree, trace

__all__ = [
    "SEGMENT_COLUMNS",
    "SUMMARY_COLUMNS",
    "Measurements",
    "Segment",
    "VesselTree",
    "measure",
    "summarise",
    "trace",
]
