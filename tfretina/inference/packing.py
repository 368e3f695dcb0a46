"""Running a network on squares of one size, whatever the frame's shape.

LiteRT needs several runs' time and 200 bytes a pixel to prepare a new shape. So the frame is cut into columns, each
loses its black ends, and the rest is packed into squares. A square may hold the end of one column and the next's start.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tfretina.inference.tiling import Outputs, Predictor

STRIDE = 16
"""Of the deepest level. A piece that moves by a multiple of it meets the network's grid as the frame would."""


class _Span(NamedTuple):
    """Along one axis of the frame: what the network is shown, and the part of that whose answer is kept."""

    shown: slice
    kept: slice

    @classmethod
    def cut(cls, start: int, end: int, room: int, margin: int, is_first: bool) -> "_Span":
        """The part from `start` towards `end` that fits the room."""
        stop = min(end, start + room)
        return cls(slice(start, stop), slice(start + margin * (not is_first), stop - margin * (stop < end)))

    def placed(self, offset: int) -> "_Span":
        """The same in a square, where it begins at `offset`."""
        shift = offset - self.shown.start
        return _Span(*(slice(part.start + shift, part.stop + shift) for part in self))


class _Piece(NamedTuple):
    rows: _Span
    columns: _Span
    top: int
    """In its square."""


def _columns(width: int, side: int, margin: int) -> Iterator[_Span]:
    for left in range(0, max(1, width - 2 * margin), side - 2 * margin):
        yield _Span.cut(left, width, side, margin, is_first=left == 0)


def _squares(image: np.ndarray, side: int, margin: int) -> list[list[_Piece]]:
    squares: list[list[_Piece]] = []
    filled = side
    for columns in _columns(image.shape[1], side, margin):
        lit = np.flatnonzero(image[STRIDE // 2 :: STRIDE, columns.kept].any(axis=(1, 2)))
        if not lit.size:
            continue
        start = first = max(0, (lit[0] - 1) * STRIDE)
        end = min(len(image), (lit[-1] + 2) * STRIDE)
        while start < end:
            if side - filled < min(end - start, 2 * margin + STRIDE):
                squares.append([])
                filled = 0
            rows = _Span.cut(start, end, side - filled, margin, is_first=start == first)
            squares[-1].append(_Piece(rows, columns, filled))
            filled += rows.shown.stop - start
            start = end if rows.shown.stop == end else rows.kept.stop - margin
    return squares


def predict_packed(
    predict: Predictor, image: np.ndarray, channels: dict[str, int], side: int, margin: int, threads: int = 1
) -> Outputs:
    """The maps that have these `channels`. Pieces are shown with `margin` pixels of their neighbours on each side."""
    maps = {name: np.zeros((*image.shape[:2], count), np.float32) for name, count in channels.items()}

    def run(pieces: list[_Piece]) -> None:
        square = np.zeros((side, side, image.shape[2]), np.uint8)
        places = [(rows.placed(top), columns.placed(0)) for rows, columns, top in pieces]
        for piece, (rows, columns) in zip(pieces, places, strict=True):
            square[rows.shown, columns.shown] = image[piece.rows.shown, piece.columns.shown]
        for name, values in predict(square).items():
            for piece, (rows, columns) in zip(pieces, places, strict=True):
                maps[name][piece.rows.kept, piece.columns.kept] = values[rows.kept, columns.kept]

    squares = _squares(image, side, margin)
    with ThreadPoolExecutor(threads) as pool:  # which starts no thread until it is used
        list((pool.map if min(threads, len(squares)) > 1 else map)(run, squares))
    return maps
