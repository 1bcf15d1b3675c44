"""Felzenszwalb's 31-channel histograms of oriented gradients, on cells of 4 x 4 pixels.

Channels 0 to 17 are directions centred on 0, 20, ..., 340 degrees (clockwise, as y points down),
18 to 26 the same without sign, and 27 to 30 the strength under each of four normalisations.
"""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import Lanes, minimum, sqrt, store, to_float, to_int, where
from kcfcli.core.lanes.native import WIDTH, lane_index, load, splat
from kcfcli.core.tracking.patches import planes

CELL = 4
CHANNELS = 31
DIRECTIONS = 18
ORIENTATIONS = 9
CLIP = 0.2
BIN_EDGES = tuple(np.tan(np.radians([10, 30, 50, 70])))
HALF = CELL // 2
# Votes are added as integers, two to a word. A cell's sum stays under 2^31.
FIXED_POINT = 4096
UNIT = 1 / (8 * 8 * FIXED_POINT)


class Fhog:
    """Describes patches of `rows` x `columns` cells, whose outer ring is only context.

    `noise` is added to each normaliser: gradients far weaker than it stay faint.
    """

    def __init__(self, rows: int, columns: int, noise: float = 1e-7) -> None:
        self._columns, self._noise = columns, noise
        self._votes = planes(2, CELL, columns).view(np.int32)
        self._sums = np.zeros(DIRECTIONS * (columns + 2), np.int64)
        self._finished = planes(len(self._sums)).view(np.int32)
        self._histograms = planes(rows, DIRECTIONS, columns)
        self._energy = planes(rows, columns)

    def __call__(self, patch: np.ndarray, out: np.ndarray) -> None:
        """Fill `out[:31, :rows - 2, :columns - 2]`."""
        _pool(
            patch,
            self._columns,
            self._votes,
            self._sums,
            self._finished,
            self._histograms,
            self._energy,
        )
        _normalise(self._histograms, self._energy, self._noise, self._columns - 2, out)


@inline
def _gradient(plane: np.ndarray, y: int, phase: int, x: int) -> tuple[Lanes, Lanes, Lanes]:
    left = load(plane, y, (phase - 1) % CELL, x + (phase - 1) // CELL)
    right = load(plane, y, (phase + 1) % CELL, x + (phase + 1) // CELL)
    gx, gy = right - left, load(plane, y + 1, phase, x) - load(plane, y - 1, phase, x)
    return gx, gy, gx * gx + gy * gy


@inline
def _direction(gx: Lanes, gy: Lanes) -> Lanes:
    """Return the nearest of the 18 directions, by folding the gradient into one quadrant."""
    nearest = splat(0)
    for edge in BIN_EDGES:
        nearest = where(abs(gy) > edge * abs(gx), nearest + 1, nearest)
    nearest = where(where(gy < 0, -gx, gx) < 0, ORIENTATIONS - nearest, nearest)
    nearest = where(gy < 0, nearest + ORIENTATIONS, nearest)
    return where(nearest == DIRECTIONS, 0, nearest)


@inline
def _vote(patch: np.ndarray, y: int, columns: int, stride: int, votes: np.ndarray) -> None:
    """Store each pixel's vote in a row: its strongest colour gradient's length, and its place.

    The place indexes sums of `stride` columns for each direction, at the cell whose centre is
    next to the left. Column 0 is the cell outside the patch.
    """
    for x in range(0, columns, WIDTH):
        for phase in range(CELL):
            gx, gy, power = _gradient(patch[0], y, phase, x)
            for colour in range(1, 3):
                other_x, other_y, other = _gradient(patch[colour], y, phase, x)
                wins = other > power
                gx, gy = where(wins, other_x, gx), where(wins, other_y, gy)
                power = where(wins, other, power)
            place = _direction(gx, gy) * stride + lane_index() + (x + phase // HALF)
            store(votes, 0, phase, x, to_int(sqrt(power) * FIXED_POINT))
            store(votes, 1, phase, x, place)
    votes[0, 0, 0] = votes[0, CELL - 1, columns - 1] = 0  # The outermost pixels cast no vote.


@inline
def _next_share(offset: int) -> int:
    """Return the eighths of a pixel's vote that go to the later of the two nearest cells."""
    return 2 * ((offset + HALF) % CELL) + 1


@inline
def _scatter(votes: np.ndarray, y: int, columns: int, sums: np.ndarray) -> None:
    """Add a row's votes to the four nearest cells: the upper two in the words' low halves."""
    rows = (8 - _next_share(y)) + (_next_share(y) << 32)
    left, right = sums, sums[1:]
    for phase in range(CELL):
        lengths, places = votes[0, phase], votes[1, phase]
        to_right = _next_share(phase)
        for x in range(columns):
            vote, place = lengths[x] * rows, np.uint32(places[x])
            left[place] += vote * (8 - to_right)
            right[place] += vote * to_right


@kernel
def _pool(
    patch: np.ndarray,
    columns: int,
    votes: np.ndarray,
    sums: np.ndarray,
    finished: np.ndarray,
    histograms: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Share the pixels' votes bilinearly between cells, and store each cell's unsigned energy."""
    stride = len(sums) // DIRECTIONS
    sums[:] = 0
    for row in range(-1, len(histograms)):
        first = row * CELL + HALF
        for y in range(max(first, 1), min(first + CELL, patch.shape[1] - 1)):
            _vote(patch, y, columns, stride, votes)
            _scatter(votes, y, columns, sums)
        for i in range(len(sums)):  # The upper row is complete, and the lower takes its place.
            finished[i] = np.int32(sums[i])
            sums[i] >>= 32
        if row < 0:
            continue
        for x in range(0, columns, WIDTH):
            squares = splat(0.0)
            for k in range(ORIENTATIONS):
                forward = to_float(load(finished, k * stride + x + 1)) * UNIT
                backward = to_float(load(finished, (k + ORIENTATIONS) * stride + x + 1)) * UNIT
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
def _normalise(
    histograms: np.ndarray, energy: np.ndarray, noise: float, columns: int, out: np.ndarray
) -> None:
    """Normalise each inner cell by its four 2 x 2 blocks, clip, and sum down to 31 channels."""
    for y in range(len(histograms) - 2):
        cell = histograms[y + 1]
        for x in range(0, columns, WIDTH):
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
