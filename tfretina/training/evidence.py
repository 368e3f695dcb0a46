"""Labels for a real photo that lacks them: the usable part from its vessels, and the disc from its centre."""

import cv2
import numpy as np

from tfretina.imaging.fov import FieldOfView
from tfretina.imaging.frame import Frame, resize
from tfretina.inference.network import Prediction

SIZE = 512
SHORTEST_VESSEL, NEAR, BRIDGED, FAR = 0.08, 0.04, 0.13, 0.13
"""As shares of the field's diameter. Gaps of twice BRIDGED are normal, at the macula and between branches."""
FAINTEST_DIP = 0.45
"""Grey levels. In the dark a network also finds vessels in noise, and those are no darker than their surroundings."""
SPARSE, DARK = (0.04, 0.085), (4, 12)
"""From useless to sound: the share that the vessels cover where there are any, and the level of green."""
LARGEST_DISC_RADIUS = 0.14
"""As a share of the field's diameter."""


def disc_round(centre: np.ndarray, field: FieldOfView, found: np.ndarray | None) -> np.ndarray:
    """0 away from the centre, whatever is bright there. Near it, what a teacher `found`, or else NaN."""
    radius = round(LARGEST_DISC_RADIUS * field.diameter)
    near = cv2.circle(np.zeros(field.shape, np.uint8), np.rint(centre).astype(int).tolist(), radius, 1, -1)
    return np.where(near, np.float32("nan") if found is None else found, np.float32(0))


def usable_part(rgb: np.ndarray, vessels: Prediction) -> np.ndarray:
    """float32 at the photo's size: up to 1 among long vessels, 0 far from any, and NaN between."""
    frame = vessels.frame
    shape = Frame.around(frame.field, SIZE, SIZE, margin=0).shape
    found = (resize(vessels.in_box("vessels"), shape) >= 0.4).astype(np.float32)
    green = resize(cv2.extractChannel(rgb[frame.window], 1), shape).astype(np.float32)
    dips = (cv2.GaussianBlur(green, (0, 0), 3) - cv2.GaussianBlur(green, (0, 0), 1)).clip(-3, 3)
    is_dark = cv2.blur(found * (dips - FAINTEST_DIP), (25, 25)) > 0
    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(found.astype(np.uint8))
    is_long = boxes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) > SHORTEST_VESSEL * SIZE
    tree = is_long[pieces] & (found > 0) & is_dark
    distance = _distance_to(tree)
    among = _distance_to(distance > BRIDGED) > BRIDGED - NEAR
    area = int(np.count_nonzero(among & (resize(frame.field_mask(), shape) > 0)))
    density = np.count_nonzero(tree & among) / max(1, area)
    level = among * np.interp(density, SPARSE, (0, 1)) * np.interp(cv2.blur(green, (15, 15)), DARK, (0, 1))
    usable, known = (
        frame.to_photo(np.pad(resize(part.astype(np.float32), frame.shape), frame.margin))
        for part in (level, among | (distance > FAR))
    )
    return np.where((known >= 0.5) | ~frame.field.mask, usable.clip(0, 1), np.float32("nan"))


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5) / SIZE
