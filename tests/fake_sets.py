"""Small generated stand-ins for datasets."""

import zlib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tfretina.data.example import Example

SHAPE = (72, 80)


def fake_example(id_, shape=SHAPE, **fields):
    """An orange disc with a few dark lines. The same id gives the same pixels."""
    rng = np.random.default_rng(zlib.crc32(id_.encode()))
    fov, lines = np.zeros(shape, np.uint8), np.zeros((2, *shape), np.uint8)
    cv2.circle(fov, (shape[1] // 2, shape[0] // 2), min(shape) // 2 - 2, 1, -1)
    for start, end in rng.integers(10, min(shape) - 10, (4, 2, 2)).tolist():
        cv2.line(lines[0], start, end, 1, 2)
        cv2.line(lines[1], start, end, 1, 1)
    vessels, second = (lines & fov).astype(bool)
    image = rng.normal((200, 110, 50), 3, (*shape, 3)) * fov[..., None] * (1 - 0.3 * vessels[..., None])
    return Example(id_, image.astype(np.uint8), vessels, fov.astype(bool), **{"second_observer": second, **fields})


def fake_av(example):
    """Arteries on the left and veins on the right, which overlap in the middle."""
    column = np.arange(example.fov.shape[1]) - example.fov.shape[1] // 2
    return np.dstack([example.vessels & (column < 3), example.vessels & (column > -3)])


def av_picture(av):
    artery, vein = np.moveaxis(av, -1, 0)
    return np.dstack([artery & ~vein, artery & vein, vein & ~artery])


def fake_disc(example):
    return cv2.circle(np.zeros(example.fov.shape, np.uint8), (30, 35), 6, 1, -1).astype(bool)


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(path, **options)
    return path


def write_published(builder_class, folder):
    """Every file of a set, under the publisher's names."""
    for files in builder_class.published_files():
        example = fake_example(files.id)
        save(folder / files.photo, example.image)
        for field in ("vessels", "fov", "second_observer"):
            if getattr(files, field):
                save(folder / getattr(files, field), getattr(example, field))
        if "av" in files.maps:
            save(folder / files.maps["av"], av_picture(fake_av(example)))
        if "disc" in files.maps:  # as IOSTAR has it
            save(folder / files.maps["disc"], example.fov & ~fake_disc(example))
    return folder


def write_folder(root, ids, **patterns):
    """`patterns` maps a field of `Example` to a relative path with {} for the id."""
    for id_ in ids:
        for field, pattern in (patterns or {"image": "images/{}.png", "vessels": "labels/{}.png"}).items():
            save(root / pattern.format(id_), getattr(fake_example(id_), field))
    return root
