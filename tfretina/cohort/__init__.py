"""Many photos at once: finding, segmenting, resuming, tabulating."""

from tfretina.cohort.run import CohortProgress, CohortResult, predict_cohort
from tfretina.cohort.settings import Settings

__all__ = ["CohortProgress", "CohortResult", "Settings", "predict_cohort"]
