"""One standard pose for a mask and its seven flips and quarter turns.

Thinning has a grain: it peels one side first. In the standard pose all eight give the very same figures.
"""

from dataclasses import dataclass

import cv2
import numpy as np

_BORDER = 2


@dataclass(frozen=True)
class Pose:
    """Where the image in the standard pose lies in its mask."""

    origin: complex
    x_axis: complex
    y_axis: complex
    mask_shape: tuple[int, ...]

    @classmethod
    def of(cls, mask: np.ndarray) -> tuple["Pose", np.ndarray]:
        """With the image: the vessels' bounding box in that pose, as uint8 0 and 1, inside an empty border."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        image: np.ndarray = np.pad(mask.view(np.uint8)[top : top + height, left : left + width], _BORDER)
        origin, axes, profiles = complex(left - _BORDER, top - _BORDER), [1 + 0j, 1j], []
        for axis in (0, 1):
            profile = image.sum(axis=axis, dtype=np.uint16).tolist()
            if profile[::-1] < profile:
                image = cv2.flip(image, 1 - axis)
                origin += axes[axis] * (len(profile) - 1)
                axes[axis] *= -1
            profiles.append(min(profile, profile[::-1]))
        if (len(profiles[0]), profiles[0]) < (len(profiles[1]), profiles[1]):
            return cls(origin, axes[1], axes[0], mask.shape), cv2.transpose(image)
        return cls(origin, axes[0], axes[1], mask.shape), image

    def to_mask(self, points: np.ndarray) -> np.ndarray:
        """Points of the image, x + iy, in the mask that it came from."""
        is_mirrored = self.y_axis != 1j * self.x_axis
        return self.origin + (points.conj() if is_mirrored else points) * self.x_axis

    def to_indices(self, points: np.ndarray) -> np.ndarray:
        """The flat indices of the mask's pixels that are nearest to points of the image."""
        x, y = np.rint(self.to_mask(points).view(float)).astype(np.intp).reshape(-1, 2).T
        height, width = self.mask_shape
        return y.clip(0, height - 1) * width + x.clip(0, width - 1)
