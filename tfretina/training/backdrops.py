"""Generated pictures of anything but a retina: what surrounds a field of view, and what is mistaken for one."""

import cv2
import numpy as np
from numpy.random import Generator

from tfretina.training.degradations import clouds

Colour = list[int]


def any_colour(rng: Generator) -> Colour:
    """As often the warm colours of skin, wood and retina as all the others."""
    if rng.random() < 0.5:
        return skin(rng, spread=2)
    return (rng.uniform(0, 255) + rng.normal(0, 70 * rng.random() ** 2, 3)).clip(0, 255).astype(int).tolist()


def skin(rng: Generator, spread: float = 1) -> Colour:
    green = 0.9 - spread * rng.uniform(0.05, 0.3)
    return (rng.uniform(60, 255) * np.array([1, green, green * rng.uniform(1 - 0.35 * spread, 1)])).astype(int).tolist()


def filled(size: int, colour: Colour) -> np.ndarray:
    return cv2.add(np.zeros((size, size, 3), np.uint8), tuple(colour))


def plain(size: int, rng: Generator) -> np.ndarray:
    grey = (0, 255, int(rng.integers(40)), int(rng.integers(256)))[rng.integers(4)]
    return filled(size, [grey] * 3 if rng.random() < 0.75 else any_colour(rng))


def page(size: int, rng: Generator) -> np.ndarray:
    """Print or handwriting, on paper or a screen."""
    picture, scale = plain(size, rng), size / 256 * 0.15 * 6 ** rng.random()
    ink = [int(rng.integers(70)) if picture[0, 0, 1] > 110 else 230] * 3
    font, left = int(rng.choice((cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX))), size // 16
    for top in range(int(rng.integers(size // 3)), size, max(4, int(rng.uniform(30, 60) * scale))):
        letters = rng.integers(91, 123, int(rng.uniform(3, 14) / scale)).astype(np.uint8)
        cv2.putText(picture, np.where(letters < 97, 32, letters).tobytes().decode(), (left, top), font, scale, ink)
    return picture


def texture(size: int, rng: Generator) -> np.ndarray:
    """Clouds, grain, fur or wood."""
    pattern: np.ndarray = np.zeros((size, size), np.float32)
    for grain in size / 2 / 64 ** rng.random(3):
        pattern += clouds(rng, size, max(grain, 1.5)) * np.float32(rng.uniform(0.2, 1))
    if rng.random() < 0.4:
        along = cv2.getRotationMatrix2D((size / 2, size / 2), rng.uniform(0, 180), 1) * [[1], [rng.uniform(0.05, 0.4)]]
        pattern = cv2.warpAffine(pattern, along, (size, size), None, cv2.WARP_INVERSE_MAP | 1, cv2.BORDER_REFLECT)
    levels = cv2.convertScaleAbs(cv2.max(pattern, -2.5), alpha=50, beta=125)
    first = np.array(any_colour(rng))
    others = [any_colour(rng) if rng.random() < 0.4 else first * rng.uniform(0.2, 1.4) for _ in range(2)]
    stops = np.sort(rng.uniform(0, 255, 3)) if rng.random() < 0.5 else (0, 128, 255)
    ramp = [np.interp(np.arange(256), stops, channel) for channel in np.transpose([others[0], first, others[1]])]
    return cv2.LUT(cv2.merge([levels] * 3), np.dstack(ramp).clip(0, 255).astype(np.uint8))


def clutter(size: int, rng: Generator) -> np.ndarray:
    """Things in front of each other, large and small, in uneven light."""
    picture = texture(size, rng) if rng.random() < 0.6 else plain(size, rng)
    palette = [any_colour(rng) for _ in range(rng.integers(2, 7))]
    kinds = rng.dirichlet(np.ones(4))
    for extent in np.sort(size * 0.45 / 40 ** rng.random(int(2 * 40 ** rng.random())))[::-1]:
        colour = (np.array(palette[rng.integers(len(palette))]) * rng.uniform(0.4, 1.3)).tolist()
        centre, kind = rng.uniform(0, size, 2), rng.choice(4, p=kinds)
        points = (centre + extent * rng.normal(0, 1, (5, 2))).astype(np.int32)
        if kind == 0:
            axes = 2 * extent * rng.uniform(0.4, 1, 2)
            cv2.ellipse(picture, (centre.tolist(), axes.tolist(), rng.uniform(0, 180)), colour, -1)
        elif kind == 1:
            cv2.rectangle(picture, points[0].tolist(), points[1].tolist(), colour, -1)
        elif kind == 2:
            cv2.fillPoly(picture, [points], colour)
        else:
            path = centre + np.cumsum(np.cumsum(rng.normal(0, size / 60, (10, 2)), axis=0), axis=0)
            cv2.polylines(picture, [path.astype(np.int32)], False, colour, int(rng.integers(1, 5)), cv2.LINE_AA)
    if rng.random() < 0.7:
        share = rng.uniform(0.1, 0.5)
        picture = cv2.addWeighted(picture, 1 - share, texture(size, rng), share, 0)
    return cv2.GaussianBlur(picture, (0, 0), 0.4 * 6 ** rng.random() ** 2)


def still_life(size: int, rng: Generator) -> np.ndarray:
    """A few large, round or ragged things in warm colours, each with its own grain and shading, like cups and pets."""
    picture = clutter(size, rng) if rng.random() < 0.3 else texture(size, rng)
    for _ in range(rng.integers(1, 6)):
        if rng.random() < 0.5:
            box = (size * rng.random(2)).tolist(), (size * 0.9 / 5 ** rng.random() * rng.uniform(0.6, 1, 2)).tolist()
            shape = cv2.ellipse(np.zeros((size, size), np.uint8), (*box, rng.uniform(0, 180)), 1, -1)
        else:
            outline = clouds(rng, size, size * rng.uniform(0.2, 0.6)) + 0.2 * rng.random() * clouds(rng, size, 6)
            shape = (outline > rng.uniform(0, 1)).view(np.uint8)
        grain = rng.random() ** 2
        surface = cv2.addWeighted(filled(size, any_colour(rng)), 1 - grain, texture(size, rng), grain, 0)
        cv2.copyTo(surface, shape, picture)
        if rng.random() < 0.5:  # a highlight or a shadow along the edge
            edges = cv2.findContours(shape, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            cv2.drawContours(picture, edges, -1, any_colour(rng), int(rng.integers(1, 6)))
    light = np.exp(rng.uniform(0.1, 0.45) * clouds(rng, size, size * rng.uniform(0.1, 0.6)))
    picture = cv2.multiply(picture, cv2.merge([light] * 3), dtype=cv2.CV_8U)
    return cv2.GaussianBlur(picture, (0, 0), 0.4 * 4 ** rng.random() ** 2)


def round_thing(size: int, centre: np.ndarray, diameter: np.ndarray, rng: Generator) -> np.ndarray:
    """A face or a plate behind a field of this diameter. It could pass for a larger field that is mostly spoilt."""
    picture, surface = still_life(size, rng), still_life(size, rng)
    axes = diameter * rng.uniform(1.15, 2.6, 2)
    box = (centre + (axes - diameter) * rng.uniform(-0.5, 0.5, 2)).tolist(), axes.tolist(), rng.normal(0, 20)
    grain = rng.random()
    surface = cv2.addWeighted(filled(size, skin(rng, spread=2.8)), 1 - grain, surface, grain, 0)
    return cv2.copyTo(surface, cv2.ellipse(np.zeros((size, size), np.uint8), box, 1, -1), picture)


def pattern(size: int, rng: Generator) -> np.ndarray:
    """Bars, tiles or a gradient."""
    cells = rng.integers(1, 14, 2) if rng.random() < 0.5 else rng.permutation([1, int(rng.integers(2, 14))])
    palette = np.array([any_colour(rng) for _ in range(rng.integers(2, 9))], np.uint8)
    tiles = palette[rng.integers(len(palette), size=cells)]
    return cv2.resize(tiles, (size, size), interpolation=int(rng.choice((cv2.INTER_NEAREST, cv2.INTER_LINEAR))))


def rings(picture: np.ndarray, centre: np.ndarray, axes: np.ndarray, radii: np.ndarray, rng: Generator) -> np.ndarray:
    """A lens's barrel, or a slice through a body: ellipses inside each other, at these multiples of `axes`."""
    tint, brightest = np.clip(rng.normal(1, 0.2 * rng.random() ** 2, 3), 0, 2), rng.uniform(30, 255)
    for radius in np.sort(radii)[::-1]:
        box = centre.tolist(), (2 * axes * radius).tolist(), 0
        cv2.ellipse(picture, box, (tint * rng.uniform(0.1, 1) * brightest).tolist(), -1)
    return cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.4, 2.5))


def scan(size: int, rng: Generator) -> np.ndarray:
    """Something round on black, as other medical pictures are."""
    centre, axes = size * rng.normal(0.5, 0.02, 2), size * rng.uniform(0.3, 0.52, 2)
    if rng.random() < 0.5:
        inside = cv2.ellipse(np.zeros((size, size), np.uint8), (centre.tolist(), (2 * axes).tolist(), 0), 1, -1)
        picture = cv2.copyTo(clutter(size, rng), inside)
    else:
        picture = filled(size, [0] * 3)
        if rng.random() < 0.5:
            cv2.circle(picture, (size // 2,) * 2, size // 2, [int(rng.integers(40, 200))] * 3, -1)
        picture = rings(picture, centre, axes * rng.uniform(0.5, 1), 1 - rng.random(rng.integers(3, 7)) ** 3, rng)
    return picture[..., [1, 1, 1]] if rng.random() < 0.5 else picture


def anything(size: int, rng: Generator) -> np.ndarray:
    draw = (clutter, still_life, texture, page, pattern, scan)[rng.choice(6, p=(0.27, 0.3, 0.13, 0.1, 0.06, 0.14))]
    picture = draw(size, rng)
    return np.ascontiguousarray(picture[..., [1, 1, 1]] if rng.random() < 0.15 else picture)


def lashes(size: int, outward: np.ndarray, roots: np.ndarray, length: float, rng: Generator) -> np.ndarray:
    """How much of each pixel they cover, from 0 to 1. They grow from (N, 2) `roots`, against `outward`."""
    cover = np.zeros((size, size), np.uint8)
    along, lean = np.linspace(0, 1, 5)[:, None], rng.normal(0, 0.3)
    aside, thickness = outward[::-1] * [1, -1], int(rng.integers(1, 5))
    for root in roots:
        bend = aside * ((lean + rng.normal(0, 0.15)) * along + rng.normal(0, 0.15) * along**2)
        path = root + length * rng.uniform(0.6, 1.2) * (bend - outward * along)
        cv2.polylines(cover, [path.astype(np.int32)], False, 255, thickness)
    return cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.6, 1 + thickness)) * np.float32(rng.uniform(0.4, 0.9) / 255)
