"""What disease, optics and cheap cameras do to a patch. Each maps uint8 RGB to uint8 RGB at the working scale."""

import cv2
import numpy as np
from numpy.random import Generator


def clouds(rng: Generator, size: int, grain: float) -> np.ndarray:
    """Smooth noise of about unit deviation, with features `grain` pixels wide."""
    cells = int(size / grain) + 2
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (size, size), interpolation=cv2.INTER_CUBIC)


def _mix(photo: np.ndarray, other: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    return cv2.blendLinear(other, photo, opacity, 1 - opacity)


def _tinted(photo: np.ndarray, gain: np.ndarray, offset: np.ndarray | float = 0) -> np.ndarray:
    return cv2.transform(photo, np.column_stack([np.diag(gain), np.broadcast_to(offset, 3)]))


def lesions(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Haemorrhages, pigment, exudates or atrophy: ragged spots through which the vessels stay visible."""
    size = len(photo)
    grain = 4 * 12 ** rng.random()
    spots = clouds(rng, size, grain) + 0.3 * clouds(rng, size, max(3, grain / 3)) + 0.5 * clouds(rng, size, 80)
    opacity = np.clip((spots - rng.uniform(1.0, 2.4)) * rng.uniform(1.5, 6), 0, 1)
    strength = rng.uniform(0.3, 1)
    change = [(-0.15, -0.45, -0.35), (-0.5, -0.45, -0.3), (0.25, 0.7, 0.5)][rng.choice(3, p=(0.45, 0.1, 0.45))]
    return _mix(photo, _tinted(photo, 1 + strength * np.array(change)), opacity)


def other_disc(photo: np.ndarray, disc: np.ndarray, rng: Generator) -> np.ndarray:
    """Atrophy beside the disc, or a pale cup within a dull rim: bright parts whose edge is not the disc's."""
    size, radius = len(photo), np.sqrt(np.count_nonzero(disc) / np.pi)
    if radius < 5:
        return photo
    depth = cv2.distanceTransform(disc, cv2.DIST_L2, 5) - cv2.distanceTransform(1 - disc, cv2.DIST_L2, 5)

    def patch(shift: float, level: float, softness: float) -> np.ndarray:
        moved = np.column_stack([np.eye(2), rng.normal(0, shift * radius, 2)])
        height = cv2.warpAffine(depth, moved, (size, size), borderMode=cv2.BORDER_REPLICATE) / np.float32(radius)
        ragged = height + rng.uniform(0.02, 0.08) * clouds(rng, size, max(3, radius / 3))
        return np.clip((ragged - level) / softness + 0.5, 0, 1)

    within = np.clip(depth / np.float32(0.1 * radius) + 0.5, 0, 1)
    if rng.random() < 0.6:
        mottling = np.clip(1 + rng.uniform(0, 0.3) * clouds(rng, size, max(3, radius / 6)), 0, 1)
        atrophy = patch(0.3, rng.uniform(-0.45, 0.05), rng.uniform(0.05, 0.25)) * (1 - within) * mottling
        photo = _mix(photo, _tinted(photo, 1 + rng.uniform(0.3, 1.3) * np.array([0.2, 0.65, 0.8])), atrophy)
    if rng.random() < 0.5:
        photo = _mix(photo, _tinted(photo, 1 - rng.uniform(0, 1) * np.array([0.12, 0.35, 0.3])), within)
        cup = patch(0.12, rng.uniform(0.2, 0.6), rng.uniform(0.1, 0.35)) * within
        photo = _mix(photo, _tinted(photo, 1 + rng.uniform(0.4, 1.3) * np.array([0.2, 0.7, 1.1])), cup)
    return photo


def other_spectrum(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Red-free or plain grey, or channels that leak into each other."""
    if rng.random() < 0.5:
        red = rng.uniform(0, 0.35)
        return cv2.transform(photo, np.tile([red, 1 - red, 0], (3, 1)) * rng.uniform(0.9, 1.6))
    leak = rng.uniform(0, 0.35, (3, 3)) + np.eye(3)
    return cv2.transform(photo, leak / leak.sum(axis=1, keepdims=True))


def haze(photo: np.ndarray, rng: Generator) -> np.ndarray:
    veil = np.array(cv2.mean(photo)[:3]) * rng.uniform(0.4, 1) + rng.uniform(0, 90)
    density = rng.uniform(0.1, 0.6)
    return _tinted(photo, np.full(3, 1 - density), density * veil)


def glare(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """A veil of light, or a shadow, with a soft or a hard edge."""
    opacity = np.clip(clouds(rng, len(photo), rng.uniform(70, 300)) * rng.uniform(0.4, 2.5), 0, 1)
    light = rng.uniform(170, 255, 3) * (rng.random() < 0.7)
    density = rng.uniform(0.2, 0.7)
    return _mix(photo, _tinted(photo, np.full(3, 1 - density), density * light), opacity)


def darkness(photo: np.ndarray, rng: Generator) -> np.ndarray:
    return _tinted(photo, np.full(3, rng.uniform(0.25, 0.7)))


def focus(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Defocus, shake, or a camera's sharpening."""
    kind = rng.random()
    if kind < 0.2:
        streak = np.zeros((7, 7), np.float32)
        x, y = rng.integers(7, size=2).tolist()
        cv2.line(streak, (x, y), (6 - x, 6 - y), 1)
        return cv2.filter2D(photo, -1, streak / streak.sum())
    blurred = cv2.GaussianBlur(photo, (0, 0), rng.uniform(0.5, 2.4))
    return blurred if kind < 0.85 else cv2.addWeighted(photo, 2, blurred, -1, 0)


def noise(photo: np.ndarray, rng: Generator, spread: tuple[float, float] = (4, 36)) -> np.ndarray:
    size = len(photo)
    cells = int(size / rng.uniform(1, 1.6))
    # Uniform noise is four times cheaper to draw, and the resizing rounds it off.
    grain = cv2.resize(rng.random((cells, cells, 3 if rng.random() < 0.7 else 1), np.float32), (size, size))
    if grain.ndim == 2:
        grain = cv2.merge([grain] * 3)
    levels = rng.uniform(*spread)
    return cv2.addWeighted(photo, 1, grain, levels, -levels / 2, dtype=cv2.CV_8U)


def text(photo: np.ndarray, rng: Generator) -> np.ndarray:
    words = "".join(rng.choice(list("ODSLR0123456789:/-. "), 10))
    corner, shade = rng.integers(len(photo), size=2).tolist(), 255 * int(rng.random() < 0.8)
    return cv2.putText(photo, words, corner, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.4, 1.2), (shade,) * 3, 1)


def jpeg(photo: np.ndarray, rng: Generator, quality: tuple[int, int] = (15, 85)) -> np.ndarray:
    bgr = cv2.cvtColor(photo, cv2.COLOR_RGB2BGR)
    encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*quality))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


def softness(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """The blur of a cloudy lens, which a large working size magnifies."""
    return cv2.GaussianBlur(photo, (0, 0), rng.uniform(1.5, 4.8))


def lashes(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Or the rings of a lens's barrel. Unlike a vessel, they darken red as much as green, and never branch."""
    size, angle = len(photo), rng.uniform(0, 2 * np.pi)
    along, aside = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    steps, cover = np.linspace(-1, 1, 9)[:, None], np.zeros((size, size), np.uint8)
    thickness, bend = int(3 * 5 ** rng.random()), rng.normal(0, 0.15)
    for offset in np.arange(-size, size, thickness * rng.uniform(2.5, 9)):
        middle = size / 2 + aside * (offset + rng.normal(0, thickness / 2)) + along * rng.normal(0, size / 3)
        path = middle + size * (steps * (along + aside * rng.normal(0, 0.1)) + steps**2 * bend * aside)
        cv2.polylines(cover, [path.astype(np.int32)], False, 255, thickness)
    opacity = cv2.GaussianBlur(cover, (0, 0), thickness * rng.uniform(0.15, 0.5)) * np.float32(1 / 255)
    return _mix(photo, _tinted(photo, np.full(3, rng.uniform(0.25, 0.75))), opacity)


def small_jpeg(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Of a photo that is smaller than the working size, so that its blocks are enlarged."""
    side = int(len(photo) / rng.uniform(1, 1.4))
    small = jpeg(cv2.resize(photo, (side, side), interpolation=cv2.INTER_CUBIC), rng, (15, 60))
    return cv2.resize(small, photo.shape[:2])


def enhancement(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Even light and strong local contrast, from an editor or as in autofluorescence."""
    values = photo + np.float32(1)
    coarse = cv2.resize(values, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
    local = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), 1.2 * 6 ** rng.random()), photo.shape[:2])
    strength, level = rng.uniform(1.5, 5), rng.uniform(100, 170)
    if rng.random() < 0.5:
        return cv2.addWeighted(values, strength, local, -strength, level, dtype=cv2.CV_8U)
    return cv2.convertScaleAbs(cv2.merge([cv2.pow(values[..., 1] / local[..., 1], strength)] * 3), alpha=level)


IN_ORDER = (
    (other_spectrum, 0.25),
    (haze, 0.25),
    (glare, 0.25),
    (darkness, 0.15),
    (focus, 0.35),
    (noise, 0.35),
    (text, 0.03),
    (jpeg, 0.3),
)
"""As light meets them on its way into the file, each with its chance."""
HARD = (*[lashes] * 3, *[softness] * 4, *[small_jpeg] * 3, *[enhancement] * 5)
"""Each is hard enough by itself, and is drawn as often as it stands here."""
