"""Felzenszwalb's 31-channel histograms of oriented gradients, on cells of 4 x 4 pixels.

Channels 0 to 17 are directions centred on 0, 20, ..., 340 degrees (clockwise, as y points down),
18 to 26 the same without sign, and 27 to 30 the strength under each of four normalisations.
"""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    lane_index,
    load,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from kcfcli.core.tracking.patches import planes

CELL = 4
CHANNELS = 31
DIRECTIONS = 18
ORIENTATIONS = 9
CLIP = 0.2
BIN_EDGES = tuple(np.tan(np.radians([10, 30, 50, 70])))
MARGIN = CELL // 2  # rows of zero votes above and below the patch


class Fhog:
    """Describes patches of `rows` x `columns` cells, whose outer ring is only context.

    `noise` is added to each normaliser: gradients far weaker than it stay faint.
    """

    def __init__(self, rows: int, columns: int, noise: float = 1e-7) -> None:
        self._columns, self._noise = columns, noise
        self._votes = planes(2, rows * CELL + 2 * MARGIN, CELL, columns)
        self._strips = planes(DIRECTIONS, CELL, columns + 1)
        self._histograms = planes(rows, DIRECTIONS, columns)
        self._energy = planes(rows, columns)

    def __call__(self, patch: np.ndarray, out: np.ndarray) -> None:
        """Fill `out[:31, :rows - 2, :columns - 2]`."""
        _vote(patch, self._columns, self._votes)
        _pool(self._votes, self._strips, self._histograms, self._energy)
        _normalise(self._histograms, self._energy, self._noise, out)


@inline
def _gradient(plane: np.ndarray, y: int, phase: int, x: int) -> tuple[Lanes, Lanes, Lanes]:
    left = load(plane, y, (phase - 1) % CELL, x + (phase - 1) // CELL)
    right = load(plane, y, (phase + 1) % CELL, x + (phase + 1) // CELL)
    gx, gy = right - left, load(plane, y + 1, phase, x) - load(plane, y - 1, phase, x)
    return gx, gy, gx * gx + gy * gy


@inline
def _direction(gx: Lanes, gy: Lanes) -> Lanes:
    """Return the nearest of the 18 directions, by folding the gradient into one quadrant."""
    nearest = splat(0.0)
    for edge in BIN_EDGES:
        nearest += where(abs(gy) > edge * abs(gx), 1, 0)
    nearest = where(where(gy < 0, -gx, gx) < 0, ORIENTATIONS - nearest, nearest)
    nearest += where(gy < 0, ORIENTATIONS, 0)
    return where(nearest == DIRECTIONS, 0, nearest)


@kernel
def _vote(patch: np.ndarray, columns: int, votes: np.ndarray) -> None:
    """Store the magnitude and direction of each inner pixel's strongest colour gradient."""
    _, rows, _, lanes = patch.shape
    for y in range(1, rows - 1):
        for phase in range(CELL):
            for x in range(0, lanes, LANES):
                gx, gy, power = _gradient(patch[0], y, phase, x)
                for colour in range(1, 3):
                    other_x, other_y, other = _gradient(patch[colour], y, phase, x)
                    wins = other > power
                    gx, gy = where(wins, other_x, gx), where(wins, other_y, gy)
                    power = where(wins, other, power)
                pixel = (lane_index() + x) * CELL + phase
                inner = (pixel > 0) & (pixel < columns * CELL - 1)
                store(votes, 0, y + MARGIN, phase, x, where(inner, sqrt(power), 0))
                store(votes, 1, y + MARGIN, phase, x, _direction(gx, gy))


@inline
def _share(tap: int) -> float:
    """Return a cell's share in the vote of each of the 8 pixels that reach it along an axis."""
    return 1 - abs(tap - (CELL - 0.5)) / CELL


@inline
def _pool_down(votes: np.ndarray, row: int, phase: int, x: int, strips: np.ndarray) -> None:
    # Three sums at a time share their loads, and hide the latency of each other's additions.
    for first in range(0, DIRECTIONS, 3):
        a = b = c = splat(0.0)
        for tap in range(2 * CELL):
            vote = load(votes, 0, row * CELL + tap, phase, x) * _share(tap)
            direction = load(votes, 1, row * CELL + tap, phase, x)
            a = where(direction == first, a + vote, a)
            b = where(direction == first + 1, b + vote, b)
            c = where(direction == first + 2, c + vote, c)
        store(strips, first, phase, x, a)
        store(strips, first + 1, phase, x, b)
        store(strips, first + 2, phase, x, c)


@inline
def _pool_across(strip: np.ndarray, x: int) -> Lanes:
    pooled = splat(0.0)
    for tap in range(2 * CELL):
        pooled += load(strip, (tap - MARGIN) % CELL, x + (tap - MARGIN) // CELL) * _share(tap)
    return pooled


@kernel
def _pool(
    votes: np.ndarray, strips: np.ndarray, histograms: np.ndarray, energy: np.ndarray
) -> None:
    """Share the votes bilinearly between cells, and store each cell's unsigned energy."""
    rows, _, lanes = histograms.shape
    for row in range(rows):
        for phase in range(CELL):
            for x in range(0, lanes, LANES):
                _pool_down(votes, row, phase, x, strips)
        for x in range(0, lanes, LANES):
            squares = splat(0.0)
            for k in range(ORIENTATIONS):
                forward = _pool_across(strips[k], x)
                backward = _pool_across(strips[k + ORIENTATIONS], x)
                store(histograms, row, k, x, forward)
                store(histograms, row, k + ORIENTATIONS, x, backward)
                squares += (forward + backward) * (forward + backward)
            store(energy, row, x, squares)


@inline
def _block_gain(energy: np.ndarray, top: int, left: int, noise: float) -> Lanes:
    upper = load(energy, top, left) + load(energy, top, left + 1)
    lower = load(energy, top + 1, left) + load(energy, top + 1, left + 1)
    return 1 / (sqrt(upper + lower) + noise)


@inline
def _clipped(value: Lanes, gains: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    return (
        minimum(value * gains[0], CLIP),
        minimum(value * gains[1], CLIP),
        minimum(value * gains[2], CLIP),
        minimum(value * gains[3], CLIP),
    )


@kernel
def _normalise(histograms: np.ndarray, energy: np.ndarray, noise: float, out: np.ndarray) -> None:
    """Normalise each inner cell by its four 2 x 2 blocks, clip, and sum down to 31 channels."""
    for y in range(len(histograms) - 2):
        cell = histograms[y + 1]
        for x in range(0, out.shape[2], LANES):
            gains = (
                _block_gain(energy, y + 1, x + 1, noise),
                _block_gain(energy, y, x + 1, noise),
                _block_gain(energy, y + 1, x, noise),
                _block_gain(energy, y, x, noise),
            )
            sum_a = sum_b = sum_c = sum_d = splat(0.0)
            for k in range(DIRECTIONS):
                a, b, c, d = _clipped(load(cell, k, x + 1), gains)
                store(out, k, y, x, 0.5 * (a + b + c + d))
                sum_a, sum_b, sum_c, sum_d = sum_a + a, sum_b + b, sum_c + c, sum_d + d
            for k in range(ORIENTATIONS):
                unsigned = load(cell, k, x + 1) + load(cell, k + ORIENTATIONS, x + 1)
                a, b, c, d = _clipped(unsigned, gains)
                store(out, DIRECTIONS + k, y, x, 0.5 * (a + b + c + d))
            strengths = (sum_a, sum_b, sum_c, sum_d)
            for k in range(4):
                store(out, DIRECTIONS + ORIENTATIONS + k, y, x, strengths[k] * DIRECTIONS**-0.5)
