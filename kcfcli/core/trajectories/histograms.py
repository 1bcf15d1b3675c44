"""HOG, HOF, MBHx and MBHy of patches in one frame.

A single row of a summed-area table sweeps down each level, with all 32 orientation bins of a
pixel side by side, and each patch reads its cell corners as the row passes them. Only the tiles
under some patch are summed: whatever the row held before cancels between a cell's top and bottom.
"""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    aligned_zeros,
    lane_index,
    load,
    maximum,
    padded,
    splat,
    sqrt,
    store,
    total,
    where,
)
from kcfcli.core.trajectories.edges import clamp
from kcfcli.core.trajectories.pyramid import Levels, Pyramid, level
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.trajectories.votes import spread, vote_row

BINS = 8
# A cell's values: HOG and HOF, MBHx and MBHy, then HOF's bin for pixels that are nearly still.
# The two descriptors of a pair take turns, two bins at a time.
STILL = 4 * BINS
CELL = STILL + 1
FLOOR = 0.05  # Added to every bin before normalising.
TILE_ROWS = 4


def descriptor_order(cells: int) -> list[np.ndarray]:
    """Return where HOG, HOF, MBHx and MBHy lie in a row from `Describer.describe`."""
    index = np.arange(cells * cells * CELL).reshape(-1, CELL)
    by_turns = index[:, :STILL].reshape(-1, 2, BINS // 2, 2, 2).transpose(1, 3, 0, 2, 4)
    (hog, hof, mbh_x, mbh_y), still = by_turns.reshape(4, -1, BINS), index[:, STILL:]
    return [part.ravel() for part in (hog, np.hstack([hof, still]), mbh_x, mbh_y)]


class Describer:
    """Describes patches in frames of one size. Not for two threads at once."""

    def __init__(self, levels: Levels, settings: TrajectorySettings) -> None:
        height, width = levels.shapes[0]
        self._patch, self._cells = settings.patch, settings.cells
        self._votes = padded((2, 4 * (width + LANES)))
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
        for x in range(0, width, LANES):
            store(still, x, 0)
        for at in range(0, (width + LANES) * STILL, LANES):
            store(table, at, 0.0)
        for y in range(height + 1):
            # The table now sums the rows above y.
            for boundary in range(min(cells, y // side) + 1):
                i = first_patch[y - boundary * side]
                while i >= 0:
                    _read_boundary(table, still, patches[i, 0], side, cells, boundary, out[i])
                    if boundary == cells:
                        normalise(out[i])
                    i = patches[i, 1]
            if y < height:
                vote_row(image, field, y, tiles[y // TILE_ROWS], votes, still)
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
def _add_votes(votes: np.ndarray, width: int, tiles: np.ndarray, table: np.ndarray) -> None:
    """Add a row's running sums to the table, in which row x + 1 ends with pixel x."""
    appearance = boundaries = splat(0.0)
    for start in range(0, width, LANES):
        if not tiles[start // LANES]:
            appearance = boundaries = splat(0.0)  # Small sums keep their precision.
            continue
        for four in range(start, start + LANES, 4):
            for i in range(4):
                appearance += spread(votes, 0, four, i)
                boundaries += spread(votes, 1, four, i)
                at = (four + i + 1) * STILL
                store(table, at, load(table, at) + appearance)
                store(table, at + LANES, load(table, at + LANES) + boundaries)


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
        stills = splat(0)
        for x in range(start, stop, LANES):
            stills += where(lane_index() + x < stop, load(still, x), 0)
        count = total(stills)
        if boundary > 0:
            out[cell - 1, STILL] += count
        if boundary < cells:
            out[cell, STILL] = -count


@inline
def normalise(sums: np.ndarray) -> None:
    """RootSIFT: the square root of each bin's share of its descriptor."""
    first, stills = lane_index() & 2 == 0, np.float32(0)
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
