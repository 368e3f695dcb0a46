"""Many photos at once: finding, segmenting, resuming, tabulating."""

from tfretina.cohort.run import CohortResult, Progress, predict_cohort
from tfretina.cohort.settings import Settings

__all__ = ["CohortResult", "Progress", "Settings", "predict_cohort"]
