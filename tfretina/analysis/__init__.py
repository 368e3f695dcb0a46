"""One photo, from its pixels to everything that is known of it. Nothing here writes a file."""

from tfretina.analysis.result import Segmentation
from tfretina.analysis.segmenter import Segmenter

__all__ = ["Segmentation", "Segmenter"]
