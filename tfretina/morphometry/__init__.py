"""Vessel measurements from masks."""

from tfretina.morphometry.measurements import SEGMENT_COLUMNS, SUMMARY_COLUMNS, Measurements, measure

__all__ = ["SEGMENT_COLUMNS", "SUMMARY_COLUMNS", "Measurements", "measure"]
