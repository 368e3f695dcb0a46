"""The pictures that show what was found in a photo: its overlay, and those of the report."""

import io
import zlib
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from tfretina.analysis import Segmentation
from tfretina.imaging import drawing
from tfretina.imaging.frame import resize

PREVIEW_SIZE, THUMBNAIL_SIZE = 1024, 256
LAYERS = ("left_out", "landmarks", "vessels", "classes")
"""In the order in which the report's viewer expects them."""

_MARGIN = 0.03
"""Of the field's diameter, round a preview: enough to see whether the rim was found."""


@dataclass(frozen=True)
class Findings:
    """The masks are bool, of the photo's size."""

    rgb: np.ndarray
    box: tuple[int, int, int, int]
    """The field's left, top, right and bottom."""
    fov: np.ndarray
    usable: np.ndarray
    vessels: np.ndarray
    arteries: np.ndarray | None
    """The other vessels are veins. None if the classes are not to be shown."""
    disc: np.ndarray
    fovea: np.ndarray | None

    @classmethod
    def of(cls, result: Segmentation, *, classes: bool) -> "Findings":
        masks = result.fov, result.usable, result.mask, result.arteries if classes else None, result.disc
        return cls(result.photo.rgb, result.field.box, *masks, result.fovea)

    def preview(self) -> "Findings":
        """Cut to the field and reduced."""
        left, top, right, bottom = self.box
        margin = round(_MARGIN * self._diameter)
        left, top = max(left - margin, 0), max(top - margin, 0)
        window = np.s_[top : bottom + margin, left : right + margin]
        rgb = _reduced(self.rgb[window], PREVIEW_SIZE)
        height, width = rgb.shape[:2]

        def sampled(area: np.ndarray) -> np.ndarray:
            part = area[window].view(np.uint8)
            return cv2.resize(part, (width, height), interpolation=cv2.INTER_NEAREST_EXACT).view(bool)

        def covered(vessels: np.ndarray) -> np.ndarray:
            return resize(vessels[window] * np.uint8(255), (height, width))

        cover = covered(self.vessels)
        vessels = cover > 127
        arteries = None if self.arteries is None else vessels & (covered(self.arteries) > cover // 2)
        scale = width / self.rgb[window].shape[1]
        fovea = None if self.fovea is None else (self.fovea - (left, top) + 0.5) * scale - 0.5
        fov, usable, disc = map(sampled, (self.fov, self.usable, self.disc))
        return Findings(rgb, (0, 0, width, height), fov, usable, vessels, arteries, disc, fovea)

    def overlay(self) -> np.ndarray:
        marks = np.zeros(self.vessels.shape, np.uint8)
        for layer in ("left_out", "landmarks", "vessels" if self.arteries is None else "classes"):
            self._mark(marks, layer)
        return drawing.overlay(self.rgb, marks)

    def layers_png(self) -> bytes:
        """The layers one above the other, on a clear ground. Without arteries the last is left off."""
        layers = LAYERS[:-1] if self.arteries is None else LAYERS
        marks = np.zeros((len(layers), *self.vessels.shape), np.uint8)
        for plane, layer in zip(marks, layers, strict=True):
            self._mark(plane, layer)
        picture, content = Image.fromarray(marks.reshape(-1, marks.shape[2])), io.BytesIO()
        picture.putpalette(drawing.PALETTE.tobytes(), "RGBA")
        picture.save(content, "PNG", compress_type=zlib.Z_RLE)
        return content.getvalue()

    @property
    def _diameter(self) -> int:
        left, top, right, bottom = self.box
        return max(right - left, bottom - top)

    def _mark(self, marks: np.ndarray, layer: str) -> None:
        line_width = max(round(self._diameter / 500), 1)
        if layer == "left_out":
            drawing.mark_left_out(marks, self.fov > self.usable, line_width)
        elif layer == "vessels":
            drawing.mark_area(marks, self.vessels, drawing.VESSEL)
        elif layer == "landmarks":
            drawing.mark_landmarks(marks, self.disc, self.fovea, line_width)
        elif self.arteries is not None:
            drawing.mark_area(marks, self.vessels, drawing.VEIN)
            drawing.mark_area(marks, self.arteries, drawing.ARTERY)


def report_pictures(findings: Findings) -> dict[str, bytes]:
    """The files' contents, by kind."""
    preview = findings.preview()
    thumbnail = _reduced(preview.overlay(), THUMBNAIL_SIZE)
    return {"thumbnail": _jpeg(thumbnail), "preview": _jpeg(preview.rgb), "layers": preview.layers_png()}


def refusal_pictures(rgb: np.ndarray) -> dict[str, bytes]:
    """The whole picture with nothing painted on it, by kind."""
    preview = _reduced(rgb, PREVIEW_SIZE)
    return {"thumbnail": _jpeg(_reduced(preview, THUMBNAIL_SIZE)), "preview": _jpeg(preview)}


def _jpeg(rgb: np.ndarray) -> bytes:
    """Half the size of one at OpenCV's default quality."""
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _reduced(rgb: np.ndarray, size: int) -> np.ndarray:
    """With no side over `size`."""
    scale = min(size / max(rgb.shape[:2]), 1)
    return resize(rgb, (max(round(rgb.shape[0] * scale), 1), max(round(rgb.shape[1] * scale), 1)))
