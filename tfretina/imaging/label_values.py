"""What the values of a grey label mean: a mask, classes, ignored pixels or probabilities."""

from itertools import pairwise

import cv2
import numpy as np

from tfretina.errors import TfretinaError

HIGHEST_CLASS = 15
FEW_VALUES = 4
"""Up to this many are always classes. More can be the steps of a soft edge."""
_IGNORE = (255, 65535)
_LISTED_VALUES = 12
_SAMPLED_SIDE = 1024


def interpret(grey: np.ndarray, white: int | None = None, may_be_soft: bool = True) -> np.ndarray:
    """Bool for a plain mask, or else float32 from 0 to 1 with NaN on the ignored pixels."""
    if grey.dtype.kind == "f" and (ignored := np.isnan(grey)).any():
        return with_ignored(interpret(np.where(ignored, 0, grey), white, may_be_soft), ignored)
    values = distinct_values(grey)
    darkest, brightest = values[0].item(), values[-1].item()
    if grey.dtype.kind == "f" and 0 <= darkest <= brightest <= 1 and (values % 1).any():
        return grey.astype(np.float32)
    if not np.isfinite(brightest - darkest) or (darkest < 0 and len(values) > 2):
        raise uncertain(values, "some are negative or infinite")
    if len(values) == 1:
        return np.full(grey.shape, brightest == 1 or brightest > 127)
    if len(values) == 2 or (brightest <= HIGHEST_CLASS and not (values % 1).any()):
        return grey > darkest
    if brightest in _IGNORE and values[-2] <= HIGHEST_CLASS and len(values) <= 2 * FEW_VALUES:
        return _classes_with_ignore(grey, values)
    if len(values) <= FEW_VALUES or (len(values) <= HIGHEST_CLASS + 1 and _has_classes(grey, values)):
        return _grey_classes(grey, values)
    return _continuous(grey, values, white, may_be_soft)


def distinct_values(grey: np.ndarray) -> np.ndarray:
    if grey.dtype != np.uint8:
        return np.unique(grey)
    return np.flatnonzero(cv2.calcHist([grey], [0], None, [256], [0, 256]))


def full_scale(grey: np.ndarray, stated_white: int | None) -> int:
    """The whole number that stands for a probability of 1."""
    return stated_white or (255 if grey.dtype == np.uint8 or grey.max() == 255 else 65535)


def with_ignored(label: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    label = label.astype(np.float32)
    label[ignored] = np.nan
    return label


def uncertain(values: np.ndarray, doubt: str) -> TfretinaError:
    return TfretinaError(
        f"It holds the values {listed(values)}, and {doubt}. "
        "Save it as a PNG of 0 and 255, or of 0 and 1 with 255 on the pixels to ignore."
    )


def listed(values: np.ndarray) -> str:
    if len(values) > _LISTED_VALUES:
        return f"{values[0]:g} to {values[-1]:g} ({len(values)} different ones)"
    return ", ".join(f"{value:g}" for value in values)


def holds_corners(region: np.ndarray) -> bool:
    return bool(region[np.ix_([0, -1], [0, -1])].sum() >= 3)


def middle(pixels: np.ndarray) -> np.ndarray:
    """A part that lies within any field of view."""
    height, width = pixels.shape[:2]
    return pixels[height // 3 : height - height // 3, width // 3 : width - width // 3]


def _classes_with_ignore(grey: np.ndarray, values: np.ndarray) -> np.ndarray:
    ignored = grey == values[-1]
    classes = (grey > 0) & ~ignored
    # A mask of 0 and 255 with specks of noise holds the same values.
    if values[0] != 0 or values[1] != 1 or np.count_nonzero(classes) < 0.01 * np.count_nonzero(ignored):
        raise uncertain(values, f"{values[-1]:g} could be either the label or the pixels to ignore")
    return with_ignored(classes, ignored)


def _has_classes(grey: np.ndarray, values: np.ndarray) -> bool:
    """The greys of classes fill areas, and those of soft edges do not."""
    between = (grey > values[0] + HIGHEST_CLASS) & (grey < values[-1] - HIGHEST_CLASS)
    flat = between[1:, 1:] & (grey[1:, 1:] == grey[:-1, :-1]) & (grey[1:, :-1] == grey[:-1, 1:])
    flat &= grey[1:, 1:] == grey[1:, :-1]
    if np.count_nonzero(flat) <= 0.2 * np.count_nonzero(between):
        return False
    steps = [brighter - darker for darker, brighter in pairwise(values.tolist())]
    if max(steps) - min(steps) <= 2:
        raise uncertain(values, "they could be either classes or the votes of several observers")
    return True


def _grey_classes(grey: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Arteries, veins and crossings may each have a grey of their own, and so may the surround."""
    floor = values[0].item() + HIGHEST_CLASS
    if values[-1] <= floor:
        raise uncertain(values, "none of them is clearly the background")
    regions = {value: grey == value for value in values if value > floor}
    surround = next((value for value, region in regions.items() if holds_corners(region)), None)
    ignored = None
    if surround is not None and len(regions) > 1:
        if surround == values[-1] or middle(regions[surround]).mean() > 0.1:
            raise uncertain(values, "the darkest of them is not the background")
        ignored = regions.pop(surround)
    if len({_has_patch(region) for region in regions.values()}) > 1:
        raise uncertain(values, "those that fill broad patches could be either the label or the pixels to ignore")
    return grey > floor if ignored is None else with_ignored(grey > floor, ignored)


def _has_patch(region: np.ndarray) -> bool:
    """Whether it is anywhere broader than a vessel."""
    step = -(-max(region.shape) // _SAMPLED_SIDE)
    sample = region[::step, ::step].astype(np.uint8)
    side = max(9, max(sample.shape) // 25)
    return bool(cv2.erode(sample, np.ones((side, side), np.uint8), borderValue=0).any())


def _continuous(grey: np.ndarray, values: np.ndarray, white: int | None, may_be_soft: bool) -> np.ndarray:
    """A mask's greys lie on its edges. A probability map's also form gentle slopes."""
    darkest, span = values[0].item(), values[-1].item() - values[0].item()
    shades = cv2.convertScaleAbs(grey, alpha=255 / span, beta=-255 * darkest / span)
    is_gentle = cv2.morphologyEx(shades, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 128
    gentle = shades[is_gentle & (shades > 25) & (shades < 230)]
    many = 0.1 * np.count_nonzero(shades > 25)
    beyond_noise = np.sort(np.bincount(gentle[gentle > 64] // 8))
    if beyond_noise.sum() > many and beyond_noise[-3:].sum() > 0.9 * beyond_noise.sum():
        raise uncertain(values, "some look like classes or a surround that resizing or JPEG has smeared")
    if not may_be_soft or len(gentle) <= many:
        return grey > darkest + span / 2 if grey.dtype.kind == "f" else grey > darkest + span // 2
    if values[-1] > (white := full_scale(grey, white)) or grey.dtype.kind == "f":
        raise uncertain(values, "they are not probabilities")
    return np.divide(grey, white, dtype=np.float32)
