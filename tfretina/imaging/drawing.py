"""Pictures of masks."""

import cv2
import numpy as np

VESSEL_COLOUR = (0, 255, 220)
# Blue and orange stay apart for colour-blind readers.
MISSED_COLOUR = (86, 180, 233)
INVENTED_COLOUR = (230, 120, 0)


def overlay(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Paint the vessels on the photo. `mask` is (H, W): bool, or the covered share of each pixel, 0 to 1."""
    paint = cv2.add(np.zeros_like(rgb), VESSEL_COLOUR)
    opacity = np.multiply(mask, 0.8, dtype=np.float32)
    return cv2.blendLinear(paint, rgb, opacity, 1 - opacity)


def error_map(mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """RGB: vessels found are white, missed ones blue, invented ones orange, the rest black."""
    palette = np.array([(0, 0, 0), INVENTED_COLOUR, MISSED_COLOUR, (255, 255, 255)], np.uint8)
    return palette.take(mask + truth * np.uint8(2), axis=0)
