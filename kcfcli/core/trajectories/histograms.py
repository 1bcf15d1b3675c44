"""HOG, HOF, MBHx and MBHy of patches in one frame.

A single row of a summed-area table sweeps down each level, with all 32 orientation bins of a
pixel side by side, and each patch reads its cell corners as the row passes them. Only the tiles
under some patch are summed: whatever the row held before cancels between a cell's top and bottom.
"""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    lane,
    lane_index,
    load,
    maximum,
    minimum,
    padded,
    pick,
    prefetch,
    shifted,
    splat,
    sqrt,
    store,
    to_float,
    total,
    transpose,
    where,
)
from kcfcli.core.trajectories.edges import clamp, mirror
from kcfcli.core.trajectories.pyramid import Levels, Pyramid, level
from kcfcli.core.trajectories.settings import TrajectorySettings

BINS = 8
# A cell's values: HOG and HOF, MBHx and MBHy, then HOF's bin for pixels that are nearly still.
STILL = 4 * BINS
CELL = STILL + 1
STILL_SPEED = 0.4
FLOOR = 0.05  # Added to every bin before normalising.
TILE_ROWS = 4
# The original's polynomial for arctan on 0..1, in bins.
ARCTAN = (
    np.array([0.9997878412794807, -0.3258083974640975, 0.1555786518463281, -0.04432655554792128])
    * 4
    / np.pi
)


def descriptor_order(cells: int) -> list[np.ndarray]:
    """Return where HOG, HOF, MBHx and MBHy lie in a row from `Describer.describe`."""
    index = np.arange(cells * cells * CELL).reshape(-1, CELL)
    hog, hof, mbh_x, mbh_y, still = np.split(index, np.arange(1, 5) * BINS, axis=1)
    return [part.ravel() for part in (hog, np.hstack([hof, still]), mbh_x, mbh_y)]


class Describer:
    """Describes patches in frames of one size. Not for two threads at once."""

    def __init__(self, levels: Levels, settings: TrajectorySettings) -> None:
        height, width = levels.shapes[0]
        self._patch, self._cells = settings.patch, settings.cells
        self._votes = padded((4, 2 * width + LANES))
        self._still = padded((width + LANES,), np.int32)
        self._table = aligned_zeros((width + 2 * LANES) * STILL)
        self._tiles = np.zeros((height // TILE_ROWS + 1, width // LANES + 2), np.bool_)
        self._first_patch = np.zeros(height + 1, np.int64)

    def describe(
        self, grey: Pyramid, flow: Pyramid, points: np.ndarray, levels: np.ndarray, out: np.ndarray
    ) -> None:
        """Fill a row of `out` (cells² * CELL) for each of the points (n, 2) on the given levels."""
        out = out.reshape(len(out), -1, CELL)  # Cells go by column first.
        patches = np.empty((len(points), 2), np.int64)
        scratch = self._votes, self._still, self._table, self._tiles, self._first_patch, patches
        _describe(grey, flow, points, levels, self._patch, self._cells, *scratch, out)


@kernel
def _describe(
    grey: Pyramid,
    flow: Pyramid,
    points: np.ndarray,
    levels: np.ndarray,
    patch: int,
    cells: int,
    votes: np.ndarray,
    still: np.ndarray,
    table: np.ndarray,
    tiles: np.ndarray,
    first_patch: np.ndarray,
    patches: np.ndarray,
    out: np.ndarray,
) -> None:
    side = patch // cells
    for k in range(len(grey.layout)):
        image, field = level(grey, k)[0], level(flow, k)
        height, width = image.shape
        _place_patches(points, levels, k, height, width, patch, tiles, first_patch, patches)
        for x in range(0, width + LANES, LANES):
            store(still, x - LANES, 0)
        for at in range(0, (width + LANES) * STILL, LANES):
            store(table, at, 0.0)
        for y in range(height + 1):
            # The table now sums the rows above y.
            for boundary in range(min(cells, y // side) + 1):
                i = first_patch[y - boundary * side]
                while i >= 0:
                    _read_boundary(table, still, patches[i, 0], side, cells, boundary, out[i])
                    if boundary == cells:
                        _normalise(out[i])
                    i = patches[i, 1]
            if y < height:
                _vote_row(image, field, y, tiles[y // TILE_ROWS], votes, still)
                _add_votes(votes, width, tiles[y // TILE_ROWS], table)


@inline
def _place_patches(
    points: np.ndarray,
    levels: np.ndarray,
    k: int,
    height: int,
    width: int,
    patch: int,
    tiles: np.ndarray,
    first_patch: np.ndarray,
    patches: np.ndarray,
) -> None:
    """Mark the tiles under level k's patches, and chain the patches that share a top row.

    A row of `patches` is the left column and the next patch of the chain, or -1.
    """
    for y in range(height + 1):
        first_patch[y] = -1
    for row in range(height // TILE_ROWS + 1):
        for column in range(tiles.shape[1]):
            tiles[row, column] = False
    for i in range(len(points)):
        if levels[i] != k:
            continue
        left = clamp(int(np.rint(points[i, 0])) - patch // 2, 0, width - patch)
        top = clamp(int(np.rint(points[i, 1])) - patch // 2, 0, height - patch)
        patches[i, 0], patches[i, 1], first_patch[top] = left, first_patch[top], i
        for column in range(max(left - 1, 0) // LANES, (left + patch - 1) // LANES + 1):
            for row in range(top // TILE_ROWS, (top + patch - 1) // TILE_ROWS + 1):
                tiles[row, column] = True


@inline
def _vote_row(
    image: np.ndarray,
    field: np.ndarray,
    y: int,
    tiles: np.ndarray,
    votes: np.ndarray,
    still: np.ndarray,
) -> None:
    """Find each pixel's four angles and magnitudes, and add a running count to `still`."""
    height, width = image.shape
    rows = mirror(y - 1, height), y, mirror(y + 1, height)
    stills = splat(0)
    for x in range(0, width, LANES):
        if not tiles[x // LANES]:
            continue
        prefetch(image, y + 3, x)
        for axis in range(2):
            prefetch(field, axis, y + 3, x)
        direction, speed = _polar(load(field, 0, y, x), load(field, 1, y, x))
        moving = direction, where(speed <= STILL_SPEED, 0.0, speed)
        _store_votes(_gradient(image, rows, x), moving, votes, 0, x)
        _store_votes(_gradient(field[0], rows, x), _gradient(field[1], rows, x), votes, 1, x)
        stills = _running_sum(where(speed <= STILL_SPEED, splat(1), 0)) + lane(stills, LANES - 1)
        store(still, x, load(still, x) + stills)


@inline
def _gradient(image: np.ndarray, rows: tuple[int, int, int], x: int) -> tuple[Lanes, Lanes]:
    above, y, below = rows
    inner = (lane_index() + x > 0) & (lane_index() + x < image.shape[1] - 1)
    across = where(inner, to_float(load(image, y, x + 1) - load(image, y, x - 1)), 0.0)
    return _polar(across, to_float(load(image, below, x) - load(image, above, x)))


@inline
def _store_votes(
    first: tuple[Lanes, Lanes], second: tuple[Lanes, Lanes], votes: np.ndarray, pair: int, x: int
) -> None:
    """Lay the angles, then the magnitudes, of two descriptors side by side for each pixel."""
    for part in range(2):
        low, high = transpose((first[part], second[part]))
        store(votes, 2 * pair + part, 2 * x, low)
        store(votes, 2 * pair + part, 2 * x + LANES, high)


@inline
def _add_votes(votes: np.ndarray, width: int, tiles: np.ndarray, table: np.ndarray) -> None:
    """Add a row's running sums to the table, in which row x + 1 ends with pixel x."""
    appearance = boundaries = splat(0.0)
    for start in range(0, width, LANES // 2):
        if not tiles[start // LANES]:
            appearance = boundaries = splat(0.0)  # Small sums keep their precision.
            continue
        at = 2 * start
        first = load(votes, 0, at), load(votes, 1, at)
        second = load(votes, 2, at), load(votes, 3, at)
        for i in range(LANES // 2):
            appearance += _spread(first, i)
            boundaries += _spread(second, i)
            at = (start + i + 1) * STILL
            store(table, at, load(table, at) + appearance)
            store(table, at + LANES, load(table, at + LANES) + boundaries)


@inline
def _polar(p: Lanes, q: Lanes) -> tuple[Lanes, Lanes]:
    """The angle of (p, q) in bins, from 0 to 8, and its length."""
    c = minimum(abs(p), abs(q)) / (maximum(abs(p), abs(q)) + 2.2e-16)
    angle = c * (ARCTAN[0] + c * c * (ARCTAN[1] + c * c * (ARCTAN[2] + c * c * ARCTAN[3])))
    angle = where(abs(q) > abs(p), 2 - angle, angle)
    angle = where(p < 0, 4 - angle, angle)
    return where(q < 0, 8 - angle, angle), sqrt(p * p + q * q)


@inline
def _running_sum(values: Lanes) -> Lanes:
    for doubling in range(4):
        values += shifted(splat(0), values, LANES - (1 << doubling))
    return values


@inline
def _spread(votes: tuple[Lanes, Lanes], i: int) -> Lanes:
    """Pixel i's votes in two descriptors, each shared between the two nearest of its 8 bins."""
    bins, source = to_float(lane_index() & BINS - 1), 2 * i + (lane_index() >> 3)
    angle, magnitude = pick(votes[0], source), pick(votes[1], source)
    # The distance round the circle from the opposite bin is above 3 only for the nearest two.
    return magnitude * maximum(abs(abs(angle - bins) - 4) - 3, 0.0)


@inline
def _read_boundary(
    table: np.ndarray,
    still: np.ndarray,
    left: int,
    side: int,
    cells: int,
    boundary: int,
    out: np.ndarray,
) -> None:
    """Close the patch's row of cells above a horizontal boundary, and open the row below."""
    for column in range(cells):
        start, stop, cell = (
            left + column * side,
            left + (column + 1) * side,
            column * cells + boundary,
        )
        for half in range(0, STILL, LANES):
            strip = load(table, stop * STILL + half) - load(table, start * STILL + half)
            if boundary > 0:
                store(out, cell - 1, half, load(out, cell - 1, half) + strip)
            if boundary < cells:
                store(out, cell, half, -strip)
        count = still[stop - 1] - (still[start - 1] if start else 0)
        if boundary > 0:
            out[cell - 1, STILL] += count
        if boundary < cells:
            out[cell, STILL] = -count


@inline
def _normalise(sums: np.ndarray) -> None:
    """RootSIFT: the square root of each bin's share of its descriptor."""
    first, stills = lane_index() < BINS, np.float32(0)
    for cell in range(len(sums)):
        sums[cell, STILL] += np.float32(FLOOR)
        stills += sums[cell, STILL]
    for half in range(0, STILL, LANES):
        mass = splat(0.0)
        for cell in range(len(sums)):
            mass += maximum(load(sums, cell, half), 0.0) + FLOOR
        second = total(where(first, 0.0, mass)) + (stills if half == 0 else np.float32(0))
        share = 1 / where(first, total(where(first, mass, 0.0)), second)
        for cell in range(len(sums)):
            store(sums, cell, half, sqrt((maximum(load(sums, cell, half), 0.0) + FLOOR) * share))
            if half == 0:
                sums[cell, STILL] = np.sqrt(sums[cell, STILL] / second)
