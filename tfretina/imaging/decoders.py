"""The calls to OpenCV and Pillow that decode pixels. Each gives grey (H, W), RGB or RGBA at the file's own depth."""

import cv2
import numpy as np
from PIL import Image

from tfretina.errors import TfretinaError
from tfretina.imaging.pixels import join_strips

DAMAGED = "The file is truncated or damaged. Copy or export it again."
SEVERAL_PICTURES = (
    "The file holds several pictures, as an OCT volume, a film or a pair of eyes does. Save each as its own file."
)


def missing_library(name: str) -> TfretinaError:
    return TfretinaError(f"This kind of file needs a library that is not installed. Run: pip install {name}")


def with_opencv(content: bytes) -> tuple[np.ndarray, bytes]:
    """The pixels as they are stored, and the EXIF block."""
    pixels, kinds, blocks = cv2.imdecodeWithMetadata(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    metadata = dict(zip(np.ravel(kinds), blocks, strict=True))
    return from_opencv(pixels), bytes(metadata.get(cv2.IMAGE_METADATA_EXIF, b""))


def from_opencv(pixels: np.ndarray | None) -> np.ndarray:
    if pixels is None:
        raise TfretinaError(DAMAGED)
    if pixels.ndim == 3:
        # By strips, since OpenCV copies its input to convert in place.
        for strip in np.array_split(pixels, -(-len(pixels) // 64)):
            cv2.cvtColor(strip, cv2.COLOR_BGR2RGB if strip.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, dst=strip)
    return pixels


def with_pillow(image: Image.Image) -> np.ndarray:
    image.load()
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return join_strips(
        lambda top, bottom: np.asarray(image.crop((0, top, image.width, bottom)).convert(mode)), *image.size
    )
