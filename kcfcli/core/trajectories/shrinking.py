"""Shrinking a grey frame by area. OpenCV's takes half as long as the small frame's optical flow."""

import functools

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, gather, load, padded, rint, splat, store, to_float, to_int


class Shrinker:
    """Shrinks frames of one size. Not for two threads at once.

    Each small pixel is the mean of the rectangle that it covers, with parts of pixels weighed.
    """

    def __init__(self, source: tuple[int, int], small: tuple[int, int]) -> None:
        """Both sizes are a height and a width."""
        self._source = source
        self._rows, self._columns = (
            _footprints(source[0], small[0]),
            _footprints(source[1], small[1]),
        )
        self._share = np.float32(small[0] * small[1] / (source[0] * source[1]))
        self._line = padded((source[1],))

    def shrink(self, grey: np.ndarray, small: np.ndarray) -> None:
        """Fill a padded uint8 image."""
        if grey.shape != self._source:
            raise ValueError("The frames differ in size.")
        if grey.strides[1] != 1 or grey.shape[1] < LANES:
            grey, original = padded(grey.shape, np.uint8), grey
            grey[:] = original
        _shrink(grey, *self._rows, *self._columns, self._share, self._line, small)


@functools.lru_cache(maxsize=32)
def _footprints(size: int, small: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels (taps, small) under each small pixel along one axis, and how much of each."""
    edges = np.arange(small + 1) * size / small
    first = edges[:-1].astype(np.int32)
    pixels = first + np.arange(max(int((np.ceil(edges[1:]) - first).max()), 2))[:, None]
    overlap = np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1])
    indices, weights = padded(pixels.shape, np.int32), padded(pixels.shape)
    indices[:], weights[:] = np.minimum(pixels, size - 1), np.maximum(overlap, 0)
    return indices, weights


@kernel
def _shrink(
    grey: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    share: float,
    line: np.ndarray,
    small: np.ndarray,
) -> None:
    """Dividing last keeps the sums exact for a whole factor, so that ties round as OpenCV's do."""
    width = grey.shape[1]
    for y in range(len(small)):
        for start in range(0, width, LANES):
            x = max(min(start, width - LANES), 0)  # A decoder's frame has no margins.
            total = splat(0.0)
            for tap in range(len(rows)):
                total += row_weights[tap, y] * to_float(load(grey, rows[tap, y], x))
            store(line, x, total)
        for x in range(0, small.shape[1], LANES):
            total = splat(0.0)
            for tap in range(len(columns)):
                total += load(column_weights, tap, x) * gather(line, load(columns, tap, x))
            store(small, y, x, to_int(rint(total * share)))
