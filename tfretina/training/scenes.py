"""Whole pictures for the overview network: a real field, framed, spoilt and set in a surround, with exact labels."""

import cv2
import numpy as np
from numpy.random import Generator

from tfretina.kinds import KINDS
from tfretina.training import backdrops, degradations
from tfretina.training.augmentation import jitter, rotation
from tfretina.training.faults import COARSE, LIMITING_CONTRAST, Spoiler

Targets = dict[str, np.ndarray]
"""By kind: uint8 planes of the label and, last, its weight. A scene changes them in place."""

LABELS = ("faults", "content")
"""The kinds that a scene labels by itself."""
HIDDEN = 4.0
"""The harm at which not even the disc shows."""


def window(box: np.ndarray, disc: np.ndarray | None, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """The centre of a view of the field in `box` (left, top, width, height), and its two sides as columns.

    The network meets each in prediction: the camera's frame, the field's box, a crop, and the disc close up.
    """
    centre, sides = box[:2] + (box[2:] - 1) / 2, box[2:].astype(float)
    diameter, view = sides.max(), rng.random()
    if view < 0.44:
        centre, sides = centre + sides * rng.normal(0, 0.012, 2), sides * rng.uniform(0.95, 1.1, 2)
    elif view < 0.7:
        frame = sides.min() * 3.6 ** rng.random() ** 1.3 * rng.permutation([1, 1 + 1.2 * rng.random()])
        centre, sides = centre + np.abs(frame - 0.8 * sides) * rng.triangular(-0.5, 0, 0.5, 2), frame
    elif view < 0.82 or disc is None:
        crop = diameter * rng.uniform(0.35, 0.85) * rng.uniform(0.85, 1.15, 2)
        centre, sides = centre + (sides - crop) * rng.triangular(-0.45, 0, 0.45, 2), crop
    else:
        sides = diameter * rng.uniform(0.27, 0.6) * rng.uniform(0.93, 1.07, 2)
        centre = disc + sides * rng.normal(0, 0.05, 2)
    # Never a quarter turn, since the fovea lies beside the disc.
    return centre, rotation(rng.normal(0, 0.16) * (rng.random() < 0.7)) * sides * rng.choice((1, -1), 2)


def plain_window(box: np.ndarray, disc: np.ndarray | None, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """As `window`, for the two looks that place the landmarks: at the field's box, or at a `disc`'s box close up."""
    if disc is not None and rng.random() < 0.55:
        sides = disc[2:].max() * rng.uniform(2.2, 3.5) * rng.uniform(0.93, 1.07, 2)
        centre = disc[:2] + disc[2:] / 2 + sides * rng.normal(0, 0.04, 2)
        return centre, rotation(rng.normal(0, 0.3)) * sides * rng.choice((1, -1), 2)
    centre, sides = box[:2] + box[2:] * rng.normal(0.5, 0.025, 2), box[2:] * rng.uniform(0.92, 1.12, 2)
    # Never upside down, since a hidden fovea is best sought a little below the disc.
    return centre, rotation(rng.normal(0, 0.06)) * sides * (rng.choice((1, -1)), 1)


def leave_plain(photo: np.ndarray, field: np.ndarray, targets: Targets, rng: Generator) -> np.ndarray:
    """In place of `stage`: the photo as another sound camera would give it."""
    _set_score(targets, "content", [0] * KINDS["content"].channel_count)
    _label_harm(targets, field, {})
    if "disc" in targets and rng.random() < 0.6:
        photo = degradations.other_disc(photo, (targets["disc"][..., 0] > 127).view(np.uint8), rng)
    return jitter(degradations.lesions(photo, rng) if rng.random() < 0.15 else photo, field, rng, strength=1.3)


def stage(
    photo: np.ndarray, field: np.ndarray, centre: np.ndarray, diameter: np.ndarray, targets: Targets, rng: Generator
) -> np.ndarray:
    """`field` is the photo's field of view from 0 to 255, with this centre and this diameter across and down."""
    size = len(photo)
    content = rng.choice([*KINDS["content"].channels, "fundus"], p=(0.1, 0.035, 0.02, 0.025, 0.82))
    _set_score(targets, "content", [content == channel for channel in KINDS["content"].channels])
    if content == "other":
        _clear_outside(targets, np.zeros_like(field), known=True)
        return _recorded(backdrops.anything(size, rng), rng)

    surround = photo
    if content == "bright_vessels":
        photo = _angiogram(photo, field, diameter, rng)
    elif content != "swapped" and rng.random() < 0.07:
        photo = _enhanced(photo, field, diameter, rng)
        surround = backdrops.filled(size, [int(rng.choice((0, 128)))] * 3)
    else:
        spoiler = Spoiler(_other_camera(photo, field, content == "swapped", rng), centre, diameter, rng)
        spoiler.spoil()
        _label_harm(targets, field, spoiler.harm)
        photo = spoiler.photo[..., ::-1] if content == "swapped" else spoiler.photo

    edge = 0.5
    if rng.random() < (0.12 if diameter.max() < 1.1 * size else 0.2):
        field, surround = _through_a_lens(field, centre, diameter, rng)
        edge = LIMITING_CONTRAST  # vessels still show where most of the light is the barrel's
    elif diameter.min() < 0.65 * size and rng.random() < 0.75:  # a small field is the hardest to find in a room
        surround = (
            backdrops.anything(size, rng) if rng.random() < 0.5 else backdrops.round_thing(size, centre, diameter, rng)
        )
    elif rng.random() < 0.45:
        surround = _other_surround(surround, field, rng)
    opacity = field * np.float32(1 / 255)
    photo = cv2.blendLinear(np.ascontiguousarray(photo), surround, opacity, 1 - opacity)
    _clear_outside(targets, cv2.addWeighted(field, 1.5 / edge, field, 0, -255), known=True)
    return _recorded(_several(photo, targets, rng) if content == "several" else photo, rng)


def _set_score(targets: Targets, name: str, values: list) -> None:
    if name in targets:
        targets[name] = np.rint(255 * np.array([[[*values, 1]]], float)).astype(np.uint8)


def _clear_outside(targets: Targets, inside: np.ndarray, known: bool) -> None:
    """Fade every map and point with `inside`. Where it is 0, even a photo without the label is `known` to have none."""
    for name, planes in targets.items():
        if KINDS[name].form != "score":
            *labels, weight = cv2.split(planes)
            labels = [cv2.multiply(label, inside, scale=1 / 255) for label in labels]
            targets[name] = cv2.merge([*labels, cv2.max(weight, 255 - inside) if known else weight])


def _label_harm(targets: Targets, field: np.ndarray, harm: dict[str, np.ndarray]) -> None:
    def fine(values: np.ndarray) -> np.ndarray:
        return cv2.resize(cv2.convertScaleAbs(values, alpha=255), field.shape)

    total = sum(harm.values(), np.full((COARSE, COARSE), 1e-3, np.float32))
    usable = 1 / (1 + total**4)
    own = cv2.split(targets["usable"]) if "usable" in targets else None
    if (
        own is None or cv2.mean(cv2.max(own[0], 255 - own[1]), field)[0] > 215
    ):  # or else the photo has faults of its own, which nobody named
        inside = cv2.resize(field, (COARSE, COARSE))
        losses = [(1 - usable) * harm.get(cause, 0) / total for cause in KINDS["faults"].channels]
        _set_score(targets, "faults", [min(1, 2.5 * cv2.mean(loss, inside)[0]) for loss in losses])
    if harm:
        covered = (total - harm.get("blur", 0)) / HIDDEN
        for names, inside in ((["usable"], usable), (["disc", "disc_centre", "fovea"], 1 / (1 + covered**4))):
            part = {name: targets[name] for name in names if name in targets}
            _clear_outside(part, fine(inside), known=False)
            targets |= part


def _other_camera(photo: np.ndarray, field: np.ndarray, keep_hue: bool, rng: Generator) -> np.ndarray:
    if rng.random() < 0.12:
        photo = degradations.lesions(photo, rng)
    if not keep_hue and rng.random() < 0.25:
        photo = degradations.other_spectrum(photo, rng)
        if rng.random() < 0.2:  # red-free in green, or a laser's two colours
            photo = cv2.multiply(photo, (rng.random(), 1, 0.3 * rng.random(), 0))
    if rng.random() < 0.15:
        photo = cv2.addWeighted(photo, 2, cv2.GaussianBlur(photo, (0, 0), rng.uniform(0.7, 3)), -1, 0)
    return jitter(photo, field, rng, strength=1 if keep_hue else rng.uniform(0.5, 2.2))


def _background(values: np.ndarray, field: np.ndarray, deviation: float) -> np.ndarray:
    """The mean of the field round each pixel, in float32."""
    small = [cv2.resize(each, (COARSE, COARSE)).astype(np.float32) for each in (cv2.copyTo(values, field), field)]
    total, weight = (cv2.GaussianBlur(each, (0, 0), deviation * COARSE / len(field)) for each in small)
    return cv2.resize(cv2.divide(total, weight + 1, scale=255), field.shape)


def _contrasted(photo: np.ndarray, field: np.ndarray, diameter: np.ndarray, power: float, level: float) -> np.ndarray:
    green = cv2.extractChannel(photo, 1)
    relative = (green + np.float32(2)) / (_background(green, field, diameter.mean() / 20) + 2)
    return cv2.merge([cv2.convertScaleAbs(relative.clip(0.2, 4) ** power, alpha=level)] * 3)


def _angiogram(photo: np.ndarray, field: np.ndarray, diameter: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return _contrasted(photo, field, diameter, -rng.uniform(1.5, 5), rng.uniform(40, 140))
    return cv2.convertScaleAbs(255 - jitter(photo, field, rng)[..., [1, 1, 1]], alpha=rng.uniform(0.5, 1))


def _enhanced(photo: np.ndarray, field: np.ndarray, diameter: np.ndarray, rng: Generator) -> np.ndarray:
    """As in autofluorescence, or after the contrast filters that datasets are shared with."""
    kind = rng.random()
    if kind < 0.45:
        return _contrasted(photo, field, diameter, rng.uniform(1.5, 5), rng.uniform(70, 180))
    if kind < 0.6:
        return cv2.merge([cv2.createCLAHE(rng.uniform(2, 5)).apply(channel) for channel in cv2.split(photo)])
    gain, deviation = rng.uniform(2.5, 5), diameter.mean() / rng.uniform(25, 70)
    return cv2.addWeighted(photo, gain, cv2.GaussianBlur(photo, (0, 0), deviation), -gain, 128)


def _through_a_lens(
    field: np.ndarray, centre: np.ndarray, diameter: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A phone's view: a smaller field that fades into a barrel, an iris or skin."""
    size = len(field)
    middle = centre if diameter.max() < 1.1 * size else np.full(2, size / 2)
    axes = np.minimum(diameter / 2, size * rng.uniform(0.45, 0.6)) * rng.uniform(0.75, 1) * rng.uniform(0.92, 1, 2)
    middle = middle + axes * rng.normal(0, 0.04, 2)
    across, down = (((np.arange(size) - middle[:, None]) / axes[:, None]) ** 2).astype(np.float32)
    fade = np.clip(0.5 + (1 - np.sqrt(across + down[:, None])) / (0.02 * 16 ** rng.random()), 0, 1)
    surround = backdrops.anything(size, rng) if rng.random() < 0.5 else backdrops.plain(size, rng)
    if rng.random() < 0.8:
        radii = np.append(1 + rng.uniform(0.05, 0.6, rng.integers(1, 7)), rng.uniform(1.2, 2.2))
        surround = backdrops.rings(surround, middle, axes, radii, rng)
    return (field * fade).astype(np.uint8), surround


def _other_surround(own: np.ndarray, field: np.ndarray, rng: Generator) -> np.ndarray:
    """Paper, a screen or a room, either up to the field or round the whole photo, as a slide's mount is."""
    size = len(field)
    surround = (backdrops.plain, backdrops.page, backdrops.anything)[rng.choice(3, p=(0.5, 0.15, 0.35))](size, rng)
    if rng.random() < 0.4:
        left, top, width, height = cv2.boundingRect(field)
        across, down = (np.array([width, height]) * rng.uniform(0, 0.15, 2)).astype(int)
        frame = np.s_[max(0, top - down) : top + height + down, max(0, left - across) : left + width + across]
        surround[frame] = own[frame]
    return surround


def _several(photo: np.ndarray, targets: Targets, rng: Generator) -> np.ndarray:
    """A stereo pair or a contact sheet, of which only the retina is labelled."""
    size, grid = len(photo), [(1, 2), (1, 2), (1, 2), (2, 1), (2, 2), (1, 3), (2, 3)][rng.integers(7)]
    for name, planes in targets.items():
        if name == "retina":
            targets[name] = cv2.resize(np.tile(planes, (*grid, 1)), (size, size))
        elif name != "content":
            targets[name] = np.zeros_like(planes)
    rows = [np.hstack([_other_camera(photo, photo, False, rng) for _ in range(grid[1])]) for _ in range(grid[0])]
    return cv2.resize(np.vstack(rows), (size, size), interpolation=cv2.INTER_AREA)


def _recorded(photo: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() < 0.08:
        photo = degradations.text(photo, rng)
    if rng.random() < 0.4:
        photo = degradations.noise(photo, rng, spread=(1, 12))
    return degradations.jpeg(photo, rng, quality=(50, 95)) if rng.random() < 0.15 else photo
