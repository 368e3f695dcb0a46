"""Generated fundus photos with exact labels of every kind, for training and tests that need no download.

The picture is built as the logarithm of its brightness, where shadows, pigment and light simply add up.
"""

import cv2
import numpy as np

from tfretina.data.example import Example
from tfretina.data.synthetic_canvas import Canvas
from tfretina.data.synthetic_trees import grow_tree
from tfretina.errors import UsageError

MIN_SIZE, MAX_SIZE = 128, 2048

_CAMERA_COLOURS = np.array(
    [
        (205, 108, 66),
        (150, 72, 42),
        (215, 66, 34),
        (228, 125, 48),
        (165, 112, 24),
        (140, 52, 14),
        (138, 92, 58),
    ]
)
_DISC_RADIUS = 0.17
_FIELD_RADIUS = 0.48
"""As a share of the picture's side."""

Layer = tuple[np.ndarray, tuple[float, float, float]]
"""A map, and what one unit of it adds to the logarithm of red, green and blue."""


def generate(seed: int, size: int = 640) -> Example:
    """A square photo of `size` pixels. The same arguments give the same photo; about half show disease."""
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise UsageError(f"A generated photo is {MIN_SIZE} to {MAX_SIZE} pixels wide, not {size}.")
    rng = np.random.default_rng(seed)
    radius = rng.uniform(1.05, 1.5)
    centre = complex(*rng.normal((0.1 if rng.random() < 0.25 else 0.85, 0), 0.1))
    zoom = _FIELD_RADIUS * size / radius * np.exp(1j * rng.normal(0, 0.12)) * rng.choice((1, -1))
    canvas = Canvas(rng, size, centre, complex(zoom))
    diseased = rng.random() < 0.55
    shadows, classes = _vessels(canvas, radius)
    rim = canvas.distance(centre) / np.float32(radius)
    background = _background(canvas)
    disc_layers, disc = _disc(canvas)
    layers = [*shadows, *background, *disc_layers, *_light(canvas, rim)]
    if diseased:
        layers += _lesions(canvas)
    edge = np.clip((1 - rim) * _FIELD_RADIUS * size + 0.5, 0, 1)
    if rng.random() < 0.3:
        cut = int(size * rng.uniform(0.06, 0.13))
        edge[:cut] = edge[-cut:] = 0
    fov = edge >= 0.5
    classes &= fov[..., None]
    disc_centre, fovea = canvas.pixel(np.array([0, 1])).astype(np.complex64).view(np.float32).reshape(2, 2)
    return Example(
        id=f"synthetic_{seed:05d}",
        image=_photograph(canvas, layers, edge),
        vessels=classes[..., 0] | classes[..., 1],
        fov=fov,
        group="diseased" if diseased else "healthy",
        # No generated photo is so poor that it hides its vessels.
        labels={"av": classes, "usable": fov, "disc": disc & fov, "disc_centre": disc_centre, "fovea": fovea},
    )


def _vessels(canvas: Canvas, radius: float) -> tuple[list[Layer], np.ndarray]:
    rng = canvas.rng
    # A small picture gets fewer and wider vessels: most would be thinner than a pixel.
    coarseness = rng.uniform(0.85, 1.25) * max(1, 512 / canvas.size) ** 0.65
    reflex = rng.uniform(0, 0.8) ** 1.5
    veins, on_vein = canvas.draw_vessels(grow_tree(rng, canvas.centre, radius, coarseness, 1), 0.6 * reflex)
    arteries, on_artery = canvas.draw_vessels(grow_tree(rng, canvas.centre, radius, coarseness, 0.8), reflex)
    fading = np.exp(0.13 * canvas.noise(0.3) + 0.1 * canvas.noise(0.04))
    shade = np.maximum(veins, rng.uniform(0.65, 0.9) * arteries) * fading
    contrast = rng.uniform(0.27, 0.58)
    tint = (-contrast * rng.uniform(0.1, 0.45), -contrast, -contrast * rng.uniform(0.2, 0.7))
    layers = [(shade, tint)]
    if rng.random() < 0.25:  # the sheen beside the large vessels of young eyes
        beside = np.maximum(canvas.blur(veins + arteries, 0.02) - veins - arteries - 0.08, 0)
        layers.append((beside * np.maximum(canvas.noise(0.1) + 0.5 * canvas.noise(0.012), 0), (0.2, 0.6, 0.9)))
    return layers, np.dstack([on_artery, on_vein])


def _background(canvas: Canvas) -> list[Layer]:
    rng = canvas.rng
    from_fovea = canvas.distance(1)
    macula = np.exp(-((from_fovea / 0.33) ** 2)) + 0.8 * np.exp(-((from_fovea / 0.11) ** 2))
    mottle = canvas.noise(0.15) + 0.6 * canvas.noise(0.04) + rng.uniform(0.4, 1.2) * canvas.noise(0.011)
    tessellation = rng.uniform(0.08, 0.22) if rng.random() < 0.4 else rng.uniform(0, 0.06)
    choroid = _choroid(canvas) * np.minimum(from_fovea, 1) * np.exp(0.35 * canvas.noise(0.6))
    return [
        (macula * rng.uniform(0.08, 0.25), (-0.7, -1, -0.9)),
        (mottle * rng.uniform(0.008, 0.028), (0.8, 1, 1)),
        (choroid * tessellation, (1, rng.uniform(0.3, 0.9), 0.3)),
    ]


def _choroid(canvas: Canvas) -> np.ndarray:
    """The deep vessels: bright, winding ribbons with dark streaks of pigment between them."""
    rng = canvas.rng
    phase = canvas.distance(complex(*rng.normal(0, 2, 2))) + 0.17 * canvas.noise(0.4)
    ribbons = np.sin(phase * rng.uniform(35, 70) + 1.8 * canvas.noise(0.11))
    web = np.exp(-5 * canvas.noise(0.1, rng.uniform(0.5, 2)) ** 2)
    patchy = np.maximum(0.5 + 0.5 * ribbons, web) - 0.7 + 0.15 * canvas.noise(0.05)
    return canvas.blur(patchy * np.exp(0.4 * canvas.noise(0.09)), rng.uniform(0.005, 0.013))


def _disc(canvas: Canvas) -> tuple[list[Layer], np.ndarray]:
    rng = canvas.rng
    ragged = 1 + 0.025 * canvas.noise(0.07)
    radius = _DISC_RADIUS * rng.uniform(0.85, 1.2)
    from_disc = canvas.distance(0, rng.uniform(1, 1.15)) * ragged / radius
    disc = _inside(from_disc, rng.uniform(0.03, 0.18))
    cup = _inside(canvas.distance(0.03) / (radius * rng.uniform(0.3, 0.7)), 0.5)
    halo = _inside(canvas.distance(rng.uniform(0, 0.05)) * ragged**2 / (radius * rng.uniform(0.9, 1.4)), 0.1)
    pigment = np.exp(-(((from_disc - 1.1) / 0.08) ** 2)) * np.maximum(canvas.noise(0.15), 0)
    layers: list[Layer] = [
        (disc * rng.uniform(0.35, 0.8) + cup * rng.uniform(0.1, 0.45), (0.7, 1, 1.1)),
        (halo * rng.uniform(-0.05, 0.22), (0.4, 1, 1.2)),
        (pigment * rng.uniform(0, 0.25), (-1, -1, -0.6)),
    ]
    return layers, from_disc <= 1


def _lesions(canvas: Canvas) -> list[Layer]:
    rng = canvas.rng
    layers: list[Layer] = []
    if rng.random() < 0.7:  # microaneurysms, then blot and flame haemorrhages
        blood = canvas.spots(canvas.scatter(rng.integers(5, 70), 1, 0.6), 0.007)
        blood += canvas.spots(canvas.scatter(rng.integers(0, 25), 0.8, 0.6), rng.uniform(0.015, 0.045))
        blood += canvas.spots(canvas.scatter(rng.integers(0, 8), 0.2, 0.45), 0.02, elongation=3)
        blood = np.minimum(blood, 1) * (1 + 0.1 * canvas.noise(0.015))
        layers.append((blood * rng.uniform(0.25, 0.6), (-0.35, -1, -0.6)))
    if rng.random() < 0.55:  # clusters of hard exudates
        clusters = canvas.scatter(rng.integers(1, 6), 1, 0.35)
        points = [canvas.scatter(rng.integers(8, 70), at, rng.uniform(0.04, 0.13)) for at in clusters]
        layers.append((canvas.spots(np.concatenate(points), 0.009) * rng.uniform(0.3, 0.8), (0.5, 1, 0.7)))
    if rng.random() < 0.4:  # drusen and cotton-wool spots
        soft = canvas.spots(canvas.scatter(rng.integers(10, 150), 1, 0.4), 0.014)
        soft += canvas.spots(canvas.scatter(rng.integers(0, 6), 0.4, 0.5), 0.04)
        layers.append((canvas.blur(soft, 0.006) * rng.uniform(0.12, 0.35), (0.5, 1, 1)))
    if rng.random() < 0.3:  # atrophy, with clumps of pigment at its border
        around = complex(canvas.scatter(1, rng.choice((0.1, 1)), 0.2)[0])
        outline = canvas.distance(around) / rng.uniform(0.12, 0.4) + 0.22 * canvas.noise(0.1)
        border = np.exp(-(((outline - 1) / 0.15) ** 2)) * np.maximum(canvas.noise(0.03), 0)
        layers.append((_inside(outline, 0.1) * rng.uniform(0.15, 0.5), (0.5, 1, 1.2)))
        layers.append((border * rng.uniform(0, 0.35), (-1, -1, -0.7)))
    return layers


def _light(canvas: Canvas, rim: np.ndarray) -> list[Layer]:
    rng = canvas.rng
    off_axis = canvas.distance(complex(canvas.scatter(1, canvas.centre, 0.25)[0]))
    light = 0.09 * canvas.noise(0.9) - rng.uniform(0.05, 0.38) * (off_axis**2 - 0.5)
    glare = np.minimum(rim, 1) ** rng.uniform(6, 30) * np.maximum(canvas.noise(1.3), 0)
    return [
        (light, (1, rng.uniform(0.6, 1), rng.uniform(0.3, 1))),
        (glare * rng.uniform(0, 0.6), (0.5, 0.9, 1.2)),
        (canvas.noise(0.9) * 0.04, (1, -0.3, -1)),
    ]


def _inside(distance: np.ndarray, softness: float) -> np.ndarray:
    """1 well inside distance 1, 0 well outside."""
    return 0.5 + 0.5 * np.tanh((1 - distance) / softness)


def _photograph(canvas: Canvas, layers: list[Layer], edge: np.ndarray) -> np.ndarray:
    """Add the camera: its colour, haze, focus, aperture, noise and compression."""
    rng = canvas.rng
    colour = rng.dirichlet(np.full(len(_CAMERA_COLOURS), 0.15)) @ _CAMERA_COLOURS
    colour *= rng.lognormal(-0.05, 0.15) * rng.lognormal(0, 0.06, 3)
    hazy = rng.random() < 0.2
    haze = rng.uniform(0.15, 0.4) if hazy else 0.0
    focus = rng.uniform(0.004, 0.007) if hazy else rng.uniform(0.0015, 0.004)
    surround, grain = rng.uniform(0, 10), rng.uniform(0.6, 2.2)
    channels = []
    for channel, level in enumerate(colour.tolist()):
        logarithm = canvas.blank()
        for layer, tint in layers:
            cv2.scaleAdd(layer, tint[channel], logarithm, dst=logarithm)
        lit = canvas.blur(np.exp(logarithm), focus) * (level * (1 - haze)) + haze * (0.7 * level + 30)
        channels.append((lit - surround) * edge + surround + grain * canvas.noise(1e-6))
    image = cv2.merge(channels[::-1]).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.5:
        _, jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(75, 98))))
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))[..., ::-1].copy()
    return image[..., ::-1].copy()
