"""Which scales an eye can have."""

import math

from tfretina.errors import UsageError

_WIDEST_MM = 70
"""The retina measures about 45 mm from edge to edge, and ultra-widefield pictures stretch its periphery."""
_NARROWEST_MM = 1
"""The optic disc alone is 1.5 mm across."""
_FINEST_MICRONS = 0.4
"""Light shows no finer detail, however small the crop."""
_SCANNER_DPI = (150, 200, 300, 600, 1200, 2400)


def check_scale(microns_per_pixel: float | None) -> None:
    if microns_per_pixel is not None and not 0 < microns_per_pixel < math.inf:
        raise UsageError(f"Microns per pixel must be a number above 0, not {microns_per_pixel}.")


def choose_scale(
    field_width: int, given: float | None, stated: float | None = None, *, is_whole: bool = False
) -> tuple[float | None, list[str]]:
    """The microns per pixel to use, if any, and a warning for each scale that was passed over.

    Args:
        field_width: the longer side of the field of view's box, in pixels.
        given: the user's scale.
        stated: the file's own scale, which comes first.
        is_whole: whether the field is known to be a camera's whole view. A crop may be as narrow as it likes.
    """
    warnings: list[str] = []
    for source, scale in (("the file's scale", stated), ("the given scale", given)):
        if scale is None:
            continue
        width = field_width * scale / 1000
        if width > _WIDEST_MM or (width < _NARROWEST_MM and (is_whole or scale < _FINEST_MICRONS)):
            fault = f"it makes the field of view {width:.4g} mm wide, which fits no eye"
        elif scale != given and (dpi := _scanner_dpi(scale)):
            fault = f"it is a scanner's {dpi} dots per inch"
        else:
            return scale, warnings
        warnings.append(f"{source} of {scale:g} microns per pixel is not used: {fault}")
    return None, warnings


def _scanner_dpi(scale: float) -> int | None:
    return next((dpi for dpi in _SCANNER_DPI if math.isclose(scale, 25_400 / dpi, rel_tol=5e-4)), None)
