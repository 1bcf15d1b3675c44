"""HOG, HOF, MBHx and MBHy of patches in one frame.

A single row of a summed-area table sweeps down each level, with all 32 orientation bins of a
pixel side by side, and each patch reads its cell corners as the row passes them. Only the tiles
under some patch are summed: whatever the row held before cancels between a cell's top and bottom.
"""

from typing import NamedTuple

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
LEFT, NEXT, SLOT = range(3)  # The columns of `_Scratch.patches`.


def descriptor_order(cells: int) -> list[np.ndarray]:
    """Return where HOG, HOF, MBHx and MBHy lie in a row from `Describer.describe`."""
    index = np.arange(cells * cells * CELL).reshape(-1, CELL)
    by_turns = index[:, :STILL].reshape(-1, 2, BINS // 2, 2, 2).transpose(1, 3, 0, 2, 4)
    (hog, hof, mbh_x, mbh_y), still = by_turns.reshape(4, -1, BINS), index[:, STILL:]
    return [part.ravel() for part in (hog, np.hstack([hof, still]), mbh_x, mbh_y)]


class _Scratch(NamedTuple):
    """The arrays that `_describe` works in.

    Attributes:
        votes: Of the present row.
        still: For each column, how many of its pixels so far are nearly still.
        table: The present row of the summed-area table.
        tiles: Those under some patch.
        first_patch: For each row, the first of the patches whose top it is, or -1.
        patches: For each patch, its left column, the next patch with its top, and its slot.
        slots: (n, cells², CELL), the sums of the patches that the sweep is within.
        flat_slots: The same as (n, cells² * CELL).
        free_slots: A stack, so that few slots are ever touched.
    """

    votes: np.ndarray
    still: np.ndarray
    table: np.ndarray
    tiles: np.ndarray
    first_patch: np.ndarray
    patches: np.ndarray
    slots: np.ndarray
    flat_slots: np.ndarray
    free_slots: np.ndarray


class Describer:
    """Describes patches in frames of one size. Not for two threads at once."""

    def __init__(self, levels: Levels, settings: TrajectorySettings) -> None:
        height, width = levels.shapes[0]
        self._patch, self._cells = settings.patch, settings.cells
        self._scratch = _Scratch(
            padded((2, 4 * (width + LANES))),
            padded((width + LANES,), np.int32),
            aligned_zeros((width + 2 * LANES) * STILL),
            np.zeros((height // TILE_ROWS + 1, width // LANES + 2), np.bool_),
            np.zeros(height + 1, np.int64),
            *self._room_for(int(levels.shapes.prod(axis=1).sum()) // settings.pitch**2),
        )

    def describe(
        self,
        grey: Pyramid,
        flow: Pyramid,
        points: np.ndarray,
        levels: np.ndarray,
        scale: float,
        out: np.ndarray,
    ) -> None:
        """Fill a row of `out` (cells² * CELL) for each of the points (n, 2) on the given levels.

        Cells go by column first. Values are multiplied by `scale`, and rounded if `out` is uint16.
        """
        if len(points) > len(self._scratch.patches):
            self._scratch = _Scratch(*self._scratch[:5], *self._room_for(2 * len(points)))
        _describe(grey, flow, points, levels, self._patch, self._cells, self._scratch, scale, out)

    def _room_for(self, count: int) -> tuple[np.ndarray, ...]:
        flat = np.empty((count, self._cells**2 * CELL), np.float32)
        slots = flat.reshape(count, self._cells**2, CELL)
        return np.empty((count, 3), np.int32), slots, flat, np.empty(count, np.int32)


@kernel
def _describe(
    grey: Pyramid,
    flow: Pyramid,
    points: np.ndarray,
    levels: np.ndarray,
    patch: int,
    cells: int,
    scratch: _Scratch,
    scale: float,
    out: np.ndarray,
) -> None:
    votes, still, table, tiles, first_patch, patches, slots, flat_slots, free_slots = scratch
    side, used, free = patch // cells, 0, 0
    for k in range(len(grey.layout)):
        image, field = level(grey, k)[0], level(flow, k)
        height, width = image.shape
        if not _place_patches(points, levels, k, height, width, patch, tiles, first_patch, patches):
            continue
        for x in range(0, width, LANES):
            store(still, x, 0)
        for at in range(0, (width + LANES) * STILL, LANES):
            store(table, at, 0.0)
        for y in range(height + 1):
            # The table now sums the rows above y.
            for boundary in range(min(cells, y // side), -1, -1):
                i = first_patch[y - boundary * side]
                while i >= 0:
                    if boundary == 0 and free > 0:
                        free -= 1
                        patches[i, SLOT] = free_slots[free]
                    elif boundary == 0:
                        patches[i, SLOT] = used
                        used += 1
                    sums = slots[patches[i, SLOT]]
                    _read_boundary(table, still, patches[i, LEFT], side, cells, boundary, sums)
                    if boundary == cells:
                        normalise(sums)
                        _emit(flat_slots[patches[i, SLOT]], np.float32(scale), out[i])
                        free_slots[free] = patches[i, SLOT]
                        free += 1
                    i = patches[i, NEXT]
            if y < height:
                vote_row(image, field, y, tiles[y // TILE_ROWS], votes, still)
                _add_votes(votes, width, tiles[y // TILE_ROWS], table)


@inline
def _emit(sums: np.ndarray, scale: float, out: np.ndarray) -> None:
    rounding = np.float32(0.5 if out.itemsize == 2 else 0)
    for i in range(len(sums)):
        out[i] = sums[i] * scale + rounding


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
) -> bool:
    """Mark the tiles under level k's patches and chain those that share a top; False if none."""
    found = False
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
        patches[i, LEFT], patches[i, NEXT] = left, first_patch[top]
        first_patch[top], found = i, True
        for column in range(max(left - 1, 0) // LANES, (left + patch - 1) // LANES + 1):
            for row in range(top // TILE_ROWS, (top + patch - 1) // TILE_ROWS + 1):
                tiles[row, column] = True
    return found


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
