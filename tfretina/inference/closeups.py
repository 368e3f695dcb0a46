"""The disc tells the scale. In a close-up, vessels would be wider than any that a network has learnt."""

import math
from dataclasses import replace

import numpy as np

from tfretina.imaging.fov import FieldOfView
from tfretina.inference.network import PhotoOutputs

DISCS_ACROSS = 5.8
"""A field that is at least this many discs wide may fill a network's largest working size."""
SURE_DISC = 0.7
"""Above the usual cut, so that glare does not pass for a large disc."""


def with_span(field: FieldOfView, picture: PhotoOutputs) -> FieldOfView:
    """`picture` holds the outputs for the whole photo. Without a disc among them, the field stays as it is."""
    if "disc" not in picture:
        return field
    disc = picture.prediction("disc").in_box("disc") >= SURE_DISC
    disc_diameter = 2 * math.sqrt(np.count_nonzero(disc) / disc.size * math.prod(field.shape) / math.pi)
    diameter = field.shown_diameter
    return replace(field, span=diameter / max(diameter, DISCS_ACROSS * min(disc_diameter, diameter)))
