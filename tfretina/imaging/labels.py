"""Reading labels, masks and probability maps, however they were saved."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from tfretina.errors import TfretinaError
from tfretina.imaging.label_values import (
    FEW_VALUES,
    distinct_values,
    full_scale,
    holds_corners,
    interpret,
    listed,
    middle,
    with_ignored,
)
from tfretina.imaging.pixels import MASK_LIMIT, Picture, by_strips

MASK_SUFFIXES = frozenset({".png", ".gif", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".ppm", ".pgm", ".pbm", ".webp"})
_GREY_TOLERANCE = 32
_SAMPLED_PIXELS = 128 * 128
_NEIGHBOURS_READ = 4
# By which channels are above half: 4 for red, 2 for green and 1 for blue.
_COLOURS = ("black", "blue", "green", "cyan", "red", "magenta", "yellow", "white")
_BLACK, _BLUE, _GREEN, _CYAN, _RED, _MAGENTA, _YELLOW, _WHITE = range(8)


def read_label(path: str | PathLike[str], channels: int = 1) -> np.ndarray:
    """A map as `tfretina.kinds.Kind` describes it: (H, W), or (H, W, 2) for arteries and veins.

    It is bool, unless the file marks pixels to ignore or holds probabilities.

    Raises:
        TfretinaError: if the file is no label, or its meaning is uncertain. The message lists the values found.
    """
    with _naming(path):
        picture = _decode(path)
        _refuse_photo(picture.pixels)
        return _one_class(picture) if channels == 1 else _arteries_and_veins(picture.pixels)


def read_mask(path: str | PathLike[str]) -> np.ndarray:
    """The (H, W) bool foreground of `read_label`. Ignored pixels are False."""
    label = read_label(path)
    return label if label.dtype == bool else label >= 0.5


def read_probability(path: str | PathLike[str]) -> np.ndarray:
    """The (H, W) float32 map, 0 to 1, in a picture of 1, 8 or 16 bits or of floats."""
    with _naming(path):
        picture = _decode(path)
        grey = picture.pixels
        if grey.ndim == 3:
            if len(distinct_values(_brightest_channel(grey))) > FEW_VALUES:
                raise TfretinaError("It is in colour, like a photo, overlay or heat map. Save the map in grey.")
            return (_one_class(picture) >= 0.5).astype(np.float32)
        if grey.min() < 0 or (grey.dtype.kind == "f" and not grey.max() <= 1):
            raise TfretinaError("Its values do not all lie between 0 and 1. Save probabilities, not logits.")
        if grey.dtype.kind == "f" or (grey.max() == 1 and not picture.white and _lies_among_masks(Path(path))):
            return grey.astype(np.float32)
        return np.divide(grey, full_scale(grey, picture.white), dtype=np.float32)


def _lies_among_masks(path: Path) -> bool:
    """A mask of 0 and 1 holds the same values as a very faint map. The files beside it show which it is."""
    others = (other for other in sorted(path.parent.iterdir()) if other.suffix == path.suffix and other != path)
    has_masks = False
    for other in islice(others, _NEIGHBOURS_READ):
        with suppress(OSError, TfretinaError):
            if (grey := _decode(other).pixels).ndim == 2:
                values = distinct_values(grey)
                if len(values) > 2:
                    return False
                has_masks |= values[-1] == 1
    if not has_masks:
        raise TfretinaError(
            "It holds only the values 0 and 1, so it could be a mask or a map that is almost blank. "
            "Save a mask as 0 and 255, or a map as a floating-point TIFF."
        )
    return True


@contextmanager
def _naming(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (OSError, TfretinaError) as error:
        raise TfretinaError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _decode(path: str | PathLike[str]) -> Picture:
    """Grey (H, W) at the file's own depth or, if the picture has colour, 8-bit RGB."""
    from tfretina.imaging.decoding import decode_picture

    with Path(path).open("rb") as file:
        picture = decode_picture(file, MASK_LIMIT)
    pixels = _without_alpha(picture.pixels)
    if pixels.ndim == 2:
        return replace(picture, pixels=pixels)
    grey = _brightest_channel(pixels)
    colourfulness = by_strips(lambda strip: _brightest_channel(strip) - np.minimum.reduce(cv2.split(strip)), pixels)
    if colourfulness.max() <= _GREY_TOLERANCE / 255 * grey.max():
        return replace(picture, pixels=grey)
    if pixels.dtype != np.uint8 or grey.max() < 128:
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / grey.max().item())
    return replace(picture, pixels=pixels, white=None)


def _without_alpha(pixels: np.ndarray) -> np.ndarray:
    """The picture on a black ground or, if it was drawn in black, its opacity."""
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels
    colours, alpha = np.ascontiguousarray(pixels[..., :3]), np.ascontiguousarray(pixels[..., 3])
    opaque = alpha.max().item()
    if alpha.min() == opaque:
        return colours
    shown = cv2.multiply(colours, cv2.merge([alpha] * 3), scale=1 / opaque)
    return alpha if not shown.any() and alpha.mean() < opaque / 2 else shown


def _brightest_channel(rgb: np.ndarray) -> np.ndarray:
    """Unlike grey, it keeps pure red or blue vessels bright."""
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def _one_class(picture: Picture) -> np.ndarray:
    pixels = picture.pixels
    if pixels.ndim == 2:
        return interpret(pixels, picture.white, may_be_soft=not picture.is_jpeg)
    colours, shares = _colours(pixels)
    if _has_white_ground(colours, shares):
        return (colours != _WHITE) & (colours != _BLACK)
    label = interpret(_brightest_channel(pixels), may_be_soft=False)
    if label.all() or (shares[_BLACK + 1 : _WHITE].sum() > 1e-3 and holds_corners(label == 1) and shares[_WHITE]):
        raise _uncertain_colours(shares, "the background is neither plain black nor plain white")
    return label


def _arteries_and_veins(pixels: np.ndarray) -> np.ndarray:
    advice = "Paint arteries red, veins blue and crossings green."
    if pixels.ndim == 2:
        raise TfretinaError(f"It has no colour, only the greys {listed(distinct_values(pixels))}. {advice}")
    colours, shares = _colours(pixels)
    # Blends of red, blue and green occur where they meet. As classes of their own they follow another convention.
    blends, pure = shares[[_CYAN, _MAGENTA, _YELLOW]].sum(), shares[[_RED, _BLUE]].sum()
    if blends >= 0.25 * pure or shares[_BLACK + 1 : _WHITE].sum() > 0.5:
        raise TfretinaError(f"It holds the colours {_listed_colours(shares)}. {advice}")
    is_artery_and_vein = np.zeros((len(_COLOURS), 2), bool)
    is_artery_and_vein[[_RED, _GREEN, _MAGENTA, _YELLOW], 0] = True
    is_artery_and_vein[[_BLUE, _GREEN, _MAGENTA, _CYAN], 1] = True
    classes = by_strips(lambda strip: is_artery_and_vein.take(strip, axis=0), colours)
    if not shares[_WHITE] or _has_white_ground(colours, shares):
        return classes
    return with_ignored(classes, colours == _WHITE)


def _colours(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's place in `_COLOURS`, and each colour's share of the picture."""
    colours = by_strips(lambda strip: cv2.transform(strip >> 7, np.array([[4.0, 2, 1]])), rgb)
    return colours, cv2.calcHist([colours], [0], None, [8], [0, 8]).ravel() / colours.size


def _has_white_ground(colours: np.ndarray, shares: np.ndarray) -> bool:
    """Black may still surround it. A white mask with a speck of colour has none."""
    coloured = shares[_BLACK + 1 : _WHITE].sum()
    if coloured < 1e-3 or shares[_WHITE] < 0.25 or (middle(colours) == _BLACK).mean() > 0.4:
        return False
    if (middle(colours) == _BLACK).mean() > 0.1 * coloured:
        raise _uncertain_colours(shares, "black on a white ground could be either the label or the background")
    return True


def _uncertain_colours(shares: np.ndarray, doubt: str) -> TfretinaError:
    return TfretinaError(f"It holds the colours {_listed_colours(shares)}, and {doubt}. Give the label on black.")


def _listed_colours(shares: np.ndarray) -> str:
    return ", ".join(f"{name} ({share:.1%})" for name, share in zip(_COLOURS, shares, strict=True) if share)


def _refuse_photo(pixels: np.ndarray) -> None:
    """Even as a JPEG, a mask lies mostly at the two ends of its range. A photo lies between them."""
    step = max(1, round((pixels.shape[0] * pixels.shape[1] / _SAMPLED_PIXELS) ** 0.5))
    sample = np.atleast_3d(pixels)[::step, ::step].astype(np.float32)
    sample -= sample.min(axis=(0, 1))
    between = (sample > 0.1 * sample.max()) & (sample < 0.9 * sample.max())
    if between.mean(axis=(0, 1)).max() > 0.4 and len(np.unique(sample)) > 3 * FEW_VALUES:
        raise TfretinaError("It is a photo, not a mask. Give white vessels on black.")
