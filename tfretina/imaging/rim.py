"""The rim of a camera's aperture: an ellipse, sometimes cut by straight edges.

It is found by its shape, never by brightness, so the surround may have any colour and a rim that fades into
it is completed from the rest. A thumbnail gives a first guess, and short probes across the guessed rim in the
photo itself make it exact. Points are (x, y), with pixel centres at whole numbers.
"""

from dataclasses import dataclass

import cv2
import numpy as np

THUMBNAIL_SIZE = 128
# Canny's upper thresholds, four times a step in grey levels. The first finds most rims, and few vessels.
EDGE_THRESHOLDS = (160, 48, 14)
PROBE_STEPS = np.arange(-12, 13, dtype=np.float32)
STEP_FILTER = np.array([[-1, -1, 0, 1, 1]], np.float32) / 2
FAINTEST_EDGE = 3
"""Grey levels, summed over the channels."""

Cut = tuple[np.ndarray, float]
"""A straight edge: its outward normal, and its distance from the ellipse's centre."""


def _circle(count: int) -> np.ndarray:
    angles = np.arange(count) * (2 * np.pi / count)
    return np.column_stack([np.cos(angles), np.sin(angles)])


PROBE_DIRECTIONS = _circle(96)
OUTLINE_DIRECTIONS = _circle(720)
# Four points along the traced edges make a guess: any start, and spacings from close to a quarter of them.
GUESS_PLACES = (np.arange(256)[:, None] * 0.618034 + np.geomspace(0.02, 0.3, 256)[:, None] * np.arange(4)) % 1
# Every other guess is held to a circle, and an ellipse must win clearly: a short arc fits many.
GUESS_STIFFNESS = np.array([np.diag([1e-6, 1e-6, 1e-6, stretch]) for stretch in (1e12, 1e3)] * 128)
GUESS_FAVOUR = np.array([1, 0.8] * 128)


@dataclass(frozen=True)
class Ellipse:
    centre: np.ndarray
    axes: np.ndarray
    """The symmetric matrix that takes the unit circle to this ellipse."""

    @property
    def radius(self) -> float:
        return float(self.axes[0, 0] + self.axes[1, 1]) / 2

    @property
    def is_flat(self) -> bool:
        """Fitted to straight edges, an ellipse collapses or turns inside out."""
        shorter, longer = np.linalg.eigvalsh(self.axes)
        return bool(shorter < max(1, 0.1 * longer))

    def points_and_normals(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (xx, xy), (_, yy) = self.axes
        normals = directions @ [[yy, -xy], [-xy, xx]]
        return self.centre + directions @ self.axes, normals / np.hypot(*normals.T).clip(1e-9)[:, None]


@dataclass(frozen=True)
class Probes:
    """What short lines across a guessed edge found, one entry a line."""

    shift: np.ndarray
    """The least-squares move of the guess: one entry a parameter."""
    misses: np.ndarray
    """How far outside the moved guess each line's edge lies, in pixels."""
    in_frame: np.ndarray
    on_edge: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    """The colours at the two ends."""


def find_rim(rgb: np.ndarray) -> np.ndarray | None:
    """The convex (N, 2) outline of the aperture, which may leave the picture; None if there is no such rim."""
    scale = max(rgb.shape) / THUMBNAIL_SIZE
    thumbnail = _thumbnail(rgb, scale)
    best, best_support = None, 0.0
    for threshold in EDGE_THRESHOLDS:
        guess = _guess_ellipse(thumbnail, threshold, scale)
        if guess is None:
            continue
        ellipse, wide = _refine(rgb, guess, scale / 3)
        if ellipse.radius < 5 * scale:
            continue
        ellipse, close = _settle(rgb, ellipse)
        if ellipse.is_flat:
            continue
        support = close.on_edge.sum() / max(close.in_frame.sum(), 12)
        if support > max(best_support, 0.3) and _has_surround(wide, strict=not _is_large(ellipse, rgb)):
            best, best_support = ellipse, support
        if best_support > 0.8:
            break
    best = best or _blurred_rim(rgb, thumbnail, scale)
    if best is None:
        return None
    points, normals = best.points_and_normals(OUTLINE_DIRECTIONS)
    # Half a pixel in lie the outermost pixel centres; a quarter more keeps drawn discs off a rounding tie.
    outline = points - 0.75 * normals
    for normal, reach in _shallow_cuts(rgb, scale, best):
        outline = _cut(rgb, scale, best, outline, normal, reach)
    for normal, reach in _deep_cuts(thumbnail, scale, best, outline) if best_support < 0.97 else []:
        outline = _cut(rgb, scale, best, outline, normal, reach)
    return outline


def _blurred_rim(rgb: np.ndarray, thumbnail: np.ndarray, scale: float) -> Ellipse | None:
    """For a rim too soft for the usual probes. It must fill the picture, since an optic disc is as soft."""
    for threshold in EDGE_THRESHOLDS:
        ellipse = _guess_ellipse(thumbnail, threshold, scale)
        if ellipse and _is_large(ellipse, rgb):
            ellipse, probes = _refine(rgb, ellipse, 0.8 * scale)
            is_seen = not ellipse.is_flat and probes.on_edge.sum() > max(0.6 * probes.in_frame.sum(), 12)
            if is_seen and _has_surround(probes, strict=True):
                return ellipse
    return None


def _thumbnail(rgb: np.ndarray, scale: float) -> np.ndarray:
    """Four samples a pixel: the time does not grow with the photo."""
    size = max(round(rgb.shape[1] / scale), 1), max(round(rgb.shape[0] / scale), 1)
    samples = cv2.resize(rgb, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.resize(samples, size, interpolation=cv2.INTER_AREA)


def _is_large(ellipse: Ellipse, rgb: np.ndarray) -> bool:
    """Most fields are, and an optic disc hardly ever."""
    return ellipse.radius > 0.38 * min(rgb.shape[:2])


def _precision(ellipse: Ellipse) -> float:
    return max(1, round(ellipse.radius / 400))


def _guess_ellipse(thumbnail: np.ndarray, threshold: int, scale: float) -> Ellipse | None:
    """The upright ellipse through most of the long edges. Letters and noise make only short ones."""
    edges = cv2.Canny(thumbnail, threshold / 2, threshold)
    chains = sorted(cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], key=len)[-12:]
    if not chains:
        return None
    points = np.concatenate(chains)[:, 0]
    # Level and plumb stretches are frames, margins and cuts.
    heading = points[8:] - points[:-8]
    slanted = heading[:, 0] * heading[:, 1] != 0
    points, heading = points[4:-4][slanted], heading[slanted]
    if len(points) < 24:
        return None
    # A rim has different colours on its two sides, and a vessel does not.
    aside = heading[:, ::-1] * [0.3, -0.3]
    left, right = (
        cv2.remap(thumbnail, side[None].astype(np.float32), None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        for side in (points + aside, points - aside)
    )
    steps = cv2.absdiff(left, right)[0] @ np.ones(3)
    points = points[steps >= min(0.75 * steps.mean(), threshold / 2)]
    size = np.array(edges.shape[::-1])
    x, y = (points - size / 2).T
    # On an ellipse, x² + y² = 2ax + 2by + c + e(y² - x²).
    terms = np.column_stack([2 * x, 2 * y, np.ones_like(x), y * y - x * x, -x * x - y * y])
    chosen = terms[(GUESS_PLACES * len(terms)).astype(int)]
    products = chosen[..., :4].transpose(0, 2, 1) @ chosen
    fits = np.linalg.solve(products[..., :4] + GUESS_STIFFNESS, -products[..., 4:])[..., 0]
    stretch = 1 + fits[:, 3:].clip(-0.6, 0.6) * [1, -1]
    centres = fits[:, :2] / stretch
    radii = np.sqrt(np.maximum(fits[:, 2] + (centres * fits[:, :2]).sum(axis=1), 0))
    plausible = (radii > 6) & (radii < THUMBNAIL_SIZE) & (np.abs(centres) < size / 2).all(axis=1)
    voters = terms[:: len(terms) // 128 + 1]
    misses = np.abs(fits @ voters[:, :4].T + voters[:, 4])
    votes = (misses < 2 * radii[:, None]).sum(axis=1) * GUESS_FAVOUR * (plausible & (np.abs(fits[:, 3]) < 0.6))
    best = votes.argmax()
    if not votes[best]:
        return None
    return Ellipse((centres[best] + size / 2 + 0.5) * scale, np.diag(radii[best] * scale / stretch[best] ** 0.5))


def _settle(rgb: np.ndarray, ellipse: Ellipse) -> tuple[Ellipse, Probes]:
    """Refine from whole numbers until they stay the same, so that it does not matter how the thumbnail fell."""
    for _ in range(3):
        start = Ellipse(ellipse.centre.round(), ellipse.axes.round())
        ellipse, probes = _refine(rgb, start, _precision(start))
        if np.abs(probes.shift).max() < 0.5:
            break
    return ellipse, probes


def _refine(rgb: np.ndarray, ellipse: Ellipse, step: float) -> tuple[Ellipse, Probes]:
    points, normals = ellipse.points_and_normals(PROBE_DIRECTIONS)
    (nx, ny), (ux, uy) = normals.T, PROBE_DIRECTIONS.T
    moves = np.column_stack([nx, ny, nx * ux + ny * uy, nx * ux - ny * uy, nx * uy + ny * ux])
    probes = _probe(rgb, points, normals, step, moves, stiffness=np.array([0.01, 0.01, 0.01, 0.3, 0.3]))
    grow, stretch, shear = probes.shift[2:]
    change = np.array([[grow + stretch, shear], [shear, grow - stretch]])
    return Ellipse(ellipse.centre + probes.shift[:2], ellipse.axes + change), probes


def _probe(
    rgb: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    step: float,
    moves: np.ndarray,
    stiffness: np.ndarray,
) -> Probes:
    """Find the strongest edge along each normal, and the shift of the parameters that meets most of them.

    `moves` says how far each parameter carries each point along its normal; `stiffness` holds each back.
    """
    (x, y), (dx, dy) = points.T.astype(np.float32), (normals.T * step).astype(np.float32)
    across = [start[:, None] + delta[:, None] * PROBE_STEPS for start, delta in [(x, dx), (y, dy)]]
    colours = cv2.remap(rgb, across[0], across[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    strength = cv2.transform(np.abs(cv2.filter2D(colours, cv2.CV_32F, STEP_FILTER)), np.ones((1, 3)))
    lines, peak, top = np.arange(len(x)), strength.argmax(axis=1), strength.max(axis=1)
    # The edge is where its slope dies away outside. Unlike its middle, that stays put if the surround is repainted.
    level = strength - top[:, None] / 4
    foot = ((level < 0) & (peak[:, None] < np.arange(len(PROBE_STEPS)))).argmax(axis=1)
    above, below = level[lines, foot - 1], level[lines, foot]
    offsets = PROBE_STEPS[foot] + below / np.maximum(above - below, 1e-3) - len(STEP_FILTER.T) // 2
    in_frame = (x > 1) & (y > 1) & (x < rgb.shape[1] - 2) & (y < rgb.shape[0] - 2)
    inner, outer = colours[:, 3].astype(np.float32), colours[:, -1].astype(np.float32)
    seen = in_frame & (foot > 0) & (top > np.maximum(FAINTEST_EDGE, 2.5 * strength.mean(axis=1)))
    misses, ridge = offsets, np.diag(stiffness)
    for tolerance in (6, 3, 1.5, 1):
        weighted = moves.T * (seen / (1 + (misses / tolerance) ** 2) ** 2)
        shift = cv2.solve(weighted @ moves + ridge, weighted @ offsets[:, None])[1][:, 0]
        misses = offsets - moves @ shift
    return Probes(shift * step, misses * step, in_frame, seen & (np.abs(misses) < 1.5), inner, outer)


def _has_surround(probes: Probes, strict: bool) -> bool:
    """Whether all is plain outside: not so round an optic disc, or one field of a montage."""
    inner, outer = probes.inner[probes.in_frame], probes.outer[probes.in_frame]
    if not probes.on_edge.any():
        return False
    retina, surround = _middle(probes.inner[probes.on_edge]), _middle(probes.outer[probes.on_edge])
    contrast = _distance(retina, surround)
    unlike_surround = _distance(outer, surround)
    retina_beyond = (_distance(outer, retina) < 0.6 * unlike_surround) & (_distance(outer, inner) < unlike_surround)
    if retina_beyond.mean() > 0.08:
        return False
    # A dark surround may be noisy or unevenly lit. Where the rim is in doubt, only a very dark one.
    darkness, unevenness = (0.3, 0.03) if strict else (0.65, 0.08)
    return _middle(unlike_surround) < (0.5 if surround.max() < darkness * retina.max() else unevenness) * contrast


def _middle(values: np.ndarray) -> np.ndarray:
    """The median along the first axis, in a tenth of np.median's time."""
    return np.sort(values, axis=0)[len(values) // 2]


def _distance(colours: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.abs(colours - others).sum(axis=-1)


def _shallow_cuts(rgb: np.ndarray, scale: float, ellipse: Ellipse) -> list[Cut]:
    """Guesses at the four sides, too slight to show in the thumbnail."""
    points, normals = ellipse.points_and_normals(PROBE_DIRECTIONS[::24])
    points = points.clip(0, rgb.shape[1::-1])
    probes = _probe(rgb, points, normals, scale / 3, np.zeros((4, 1)), stiffness=np.ones(1))
    reaches = ((points - ellipse.centre) * normals).sum(axis=1) + probes.misses
    falls_short = (probes.misses < -2 * _precision(ellipse)) & (_distance(probes.inner, probes.outer) > 20)
    return list(zip(normals[falls_short], reaches[falls_short], strict=True))


def _deep_cuts(thumbnail: np.ndarray, scale: float, ellipse: Ellipse, outline: np.ndarray) -> list[Cut]:
    """Guesses at any angle: the straight edges that run most of the way across."""
    within = cv2.fillConvexPoly(np.zeros(thumbnail.shape[:2], np.uint8), (outline / scale).astype(np.int32), 255)
    edges = cv2.bitwise_and(cv2.Canny(thumbnail, 24, 48), cv2.erode(within, np.ones((3, 3)), borderValue=255))
    lines = cv2.HoughLinesWithAccumulator(edges, 1, np.pi / 90, max(6, round(0.25 * ellipse.radius / scale)))
    if lines is None:
        return []
    distances, angles, votes = lines.reshape(-1, 3).T
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    reaches = (distances + normals.sum(axis=1) / 2) * scale - normals @ ellipse.centre
    depths = np.abs(reaches) / np.hypot(*(normals @ ellipse.axes).T)
    filled = votes * scale / (2 * ellipse.radius * np.sqrt(np.maximum(1 - depths**2, 0.1))) * (depths > 0.3)
    fullest = np.argsort(-filled)[: min(12, np.count_nonzero(filled > 0.35))]
    return [(normals[line] * np.sign(reaches[line]), abs(reaches[line])) for line in fullest]


def _cut(
    rgb: np.ndarray, scale: float, ellipse: Ellipse, outline: np.ndarray, normal: np.ndarray, reach: float
) -> np.ndarray:
    """Trim the outline at this guess, if the photo has a straight edge there."""
    beyond = outline[(outline - ellipse.centre) @ normal > reach + 2 * _precision(ellipse)]
    if len(beyond) < 2:
        return outline
    tangent = normal[::-1] * [-1, 1]
    span = (beyond - ellipse.centre) @ tangent
    along = np.linspace(span.min(), span.max(), 32)
    foot = ellipse.centre + reach * normal
    moves = np.column_stack([np.ones_like(along), along / ellipse.radius])
    for step in (scale / 3, _precision(ellipse)):
        points = foot + along[:, None] * tangent
        probes = _probe(rgb, points, np.tile(normal, (32, 1)), step, moves, stiffness=np.full(2, 1e-3))
        if probes.on_edge.sum() < max(0.7 * probes.in_frame.sum(), 8):
            return outline
        foot = foot + probes.shift[0] * normal
        tangent = tangent + probes.shift[1] / ellipse.radius * normal
        tangent /= np.hypot(*tangent)
        normal = tangent[::-1] * [1, -1]
    return outline - np.maximum((outline - foot) @ normal + 0.5, 0)[:, None] * normal
