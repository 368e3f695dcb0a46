"""Telling fundus photos, however poor, from other pictures.

A retina is smooth and of one hue, apart from a tree of thin vessels. Most other pictures have outlines or a
strong texture. The few that are as smooth lack the rim of an aperture, or the tree.
"""

import cv2
import numpy as np

from tfretina.analysis.quality import View
from tfretina.imaging.fov import FieldOfView
from tfretina.imaging.frame import resize
from tfretina.imaging.rim import find_rim

SMALLEST_SIDE = 48


def is_blank(view: View) -> bool:
    return cv2.meanStdDev(view.rgb, mask=view.inside)[1].max() < 0.5


def has_other_fields(rgb: np.ndarray, field: FieldOfView) -> bool:
    """Whether another rim, or much of the field's colour, lies outside it, as in a stereo pair or a printed report."""
    if cv2.contourArea(field.outline) > 0.45 * rgb[..., 0].size:
        return False
    left, top, right, bottom = field.box
    for beside in (rgb[:top], rgb[bottom:], rgb[:, :left], rgb[:, right:]):
        rim = find_rim(np.ascontiguousarray(beside)) if min(beside.shape[:2]) > field.diameter / 2 else None
        if rim is not None and np.ptp(rim, axis=0).max() > field.diameter / 2:
            return True
    stride = max(rgb.shape) // 128 + 1
    colours, inside = rgb[::stride, ::stride].astype(np.float32), field.mask[::stride, ::stride]
    if not inside.any():
        return False
    retina, surround = np.median(colours[inside], axis=0), np.median(colours[~inside], axis=0)
    to_retina, to_surround = (np.abs(colours[~inside] - colour).sum(axis=1) for colour in (retina, surround))
    return ((to_retina < 0.3 * retina.sum()) & (to_retina < 0.5 * to_surround)).sum() > 0.4 * inside.sum()


def shows_vessel_tree(view: View, probability: np.ndarray) -> bool:
    """Whether the network found a fair amount of vessel, mostly in long connected pieces, and truly dark."""
    vessels = (resize(probability, view.inside.shape) > 0.3) & (view.inside > 0)
    pieces = cv2.connectedComponentsWithStats(vessels.view(np.uint8))[2][1:]
    areas = pieces[:, cv2.CC_STAT_AREA]
    extents = pieces[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1)
    tree = areas[extents > max(vessels.shape) / 6].sum()
    # With no noise to go by, the network takes even the steps of a smooth gradient for vessels. They are no dips.
    dips = cv2.morphologyEx(cv2.extractChannel(view.rgb, 1), cv2.MORPH_BLACKHAT, np.ones((11, 11)))
    is_dark = cv2.mean(dips, vessels.view(np.uint8))[0] > 0.5
    return is_dark and tree > 0.02 * cv2.countNonZero(view.inside) and tree > 0.4 * areas.sum()


def why_not_fundus(view: View, has_rim: bool, has_tree: bool) -> str | None:
    """None for a fundus photo. The limits are shares of the field, and are wider where there is a rim."""
    rgb = resize(view.rgb, view.half_shape)
    inside = cv2.erode(view.inside[::2, ::2], np.ones((7, 7))) > 0  # a blurred rim is no outline
    if not inside.any():
        return "it is a thin strip"
    # The median wipes out vessels and keeps outlines. Logarithms make the figures independent of exposure.
    background = cv2.medianBlur(rgb, 9)
    level = _log_grey(background)
    steps = cv2.morphologyEx(level, cv2.MORPH_GRADIENT, np.ones((3, 3)))[inside]
    outlines, hard_outlines = (steps > 0.2).mean(), (steps > 0.4).mean()
    texture = (cv2.absdiff(_log_grey(cv2.GaussianBlur(rgb, (0, 0), 0.8)), level)[inside] > 0.15).mean()
    colours = background[::4, ::4][inside[::4, ::4]].astype(np.float32)
    red, green, blue = (colours / (colours.sum(axis=1, keepdims=True) + 30)).T
    reddish = (red > np.maximum(green, blue) + 0.03).mean()
    if (blue > np.maximum(red, green) + 0.04).mean() > 0.25 or min(reddish, (green > red + 0.08).mean()) > 0.3:
        return "its colours are not a retina's"
    if outlines > (0.1 if has_rim else 0.065) or hard_outlines > 0.045 or texture > (0.17 if has_rim else 0.07):
        return "it has the outlines or the texture of something else"
    if not (has_rim or has_tree or (reddish > 0.6 and hard_outlines < 0.01)):
        return "it shows neither vessels nor a round field of view"
    return None


def _log_grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.log(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) + np.float32(8))
