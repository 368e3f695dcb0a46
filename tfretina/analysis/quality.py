"""Plain figures of a photo's sharpness and light. They are taken at one scale, so that cameras can be compared."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from tfretina.imaging.fov import FieldOfView
from tfretina.imaging.frame import Frame
from tfretina.tables import Column

VIEW_SIZE = 512
GREY_SPREAD = 8
"""A picture is grey if its mean red, green and blue lie this close."""
QUALITY_COLUMNS = {
    "sharpness": Column(
        "ratio", "Detail of 1 to 2 pixels over that of 2 to 4, in green, with the field at 512 pixels."
    ),
    "contrast": Column("ratio", "Detail of 2 to 4 pixels over the mean green, with the field at 512 pixels."),
    "exposure": Column("share", "The mean luma of the field, from 0 to 1."),
    "underexposed_share": Column("share", "The part of the field with a luma under 16 of 255."),
    "overexposed_share": Column("share", "The part of the field with a luma over 240 of 255."),
}


@dataclass(frozen=True)
class View:
    """The field of view, VIEW_SIZE across."""

    rgb: np.ndarray
    inside: np.ndarray
    """uint8, 255 where a filter will not feel the rim."""

    @classmethod
    def of(cls, rgb: np.ndarray, field: FieldOfView) -> "View":
        frame = Frame.around(replace(field, crop=None), VIEW_SIZE, VIEW_SIZE, margin=0)
        return cls(frame.to_working(rgb), cv2.erode(frame.field_mask(), np.ones((29, 29)), borderValue=0))

    @property
    def half_shape(self) -> tuple[int, int]:
        return self.inside.shape[0] // 2, self.inside.shape[1] // 2

    @property
    def is_blank(self) -> bool:
        return bool(cv2.meanStdDev(self.rgb, mask=self.inside)[1].max() < 0.5)

    @property
    def is_grey(self) -> bool:
        return bool(np.ptp(cv2.mean(self.rgb, self.inside)[:3]) < GREY_SPREAD)

    def mean(self, values: np.ndarray) -> float:
        return cv2.mean(values, self.inside)[0]


def measure_quality(view: View) -> dict[str, float]:
    """By the names in QUALITY_COLUMNS. docs/quality.md defines each."""
    green = cv2.extractChannel(view.rgb, 1).astype(np.float32)
    blurred = [cv2.GaussianBlur(green, (0, 0), sigma) for sigma in (1, 2, 4)]
    fine, coarse = (view.mean(cv2.absdiff(blurred[band], blurred[band + 1]) ** 2) ** 0.5 for band in (0, 1))
    luma = cv2.cvtColor(view.rgb, cv2.COLOR_RGB2GRAY)
    figures = [
        fine / max(coarse, 1e-3),
        coarse / max(view.mean(green), 1),
        view.mean(luma) / 255,
        view.mean((luma < 16).view(np.uint8)),
        view.mean((luma > 240).view(np.uint8)),
    ]
    return {name: round(value, 5) for name, value in zip(QUALITY_COLUMNS, figures, strict=True)}
