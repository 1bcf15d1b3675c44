"""Rows from the cells of the grid.

A patch is 2 × 2 square blocks of cells, over three cells of time. Its histograms are laid out and
normalised as a trajectory's are. Its path is its mean flow, step after step, around its centre.
Patches start at every other cell, as on a chessboard: all of them would recognise no better.
"""

import math
from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, aligned_zeros, load, splat, store
from kcfcli.core.trajectories.grid.cells import FLOW, SPEED, VALUES
from kcfcli.core.trajectories.histograms import CELL, descriptor_order, normalise
from kcfcli.core.trajectories.settings import FAST_STEPS, HEADER, TrajectorySettings

LAYOUT = TrajectorySettings()
TIME_CELLS, SHAPE_STEPS, PATCH_PIXELS = LAYOUT.time_cells, LAYOUT.length, LAYOUT.patch
PAIRS = FAST_STEPS // TIME_CELLS  # in a cell of time
BLOCKS = 3  # A block is from 1 to this many cells across.

# Patches are kept from a mean speed of BRISK on, in small pixels a step. So that no action is lost,
# and none floods the encoder, the share that is kept stays within SHARES.
BRISK = 0.2
SHARES = 0.1, 0.5
MOTIONLESS = 0.02  # the speed of noise, under which no patch is kept

MEAN, SPREAD, LENGTH, SCALE, POSITION = (
    HEADER.index(name) for name in ("mean_x", "var_x", "length", "scale", "x_pos")
)
SHAPE = len(HEADER)


class Units(NamedTuple):
    """What turns a cell's sums into the source's pixels.

    Attributes:
        cell_width, cell_height: In pixels of the source.
        side: A cell's side in small pixels.
        gain: The factor on the flow that was summed.
    """

    cell_width: float
    cell_height: float
    side: float
    gain: float


class PatchDescriber:
    """Holds the last three cells of time, and describes the patches that move in them."""

    def __init__(self, rows: int, columns: int, units: Units) -> None:
        self._units, self._oldest = np.array(units), 0
        self._blocks = aligned_zeros((TIME_CELLS, BLOCKS, rows, columns, VALUES))
        self._patches = np.array(
            [
                (size, top, left)
                for size in range(1, BLOCKS + 1)
                for top in range(rows - 2 * size + 1)
                for left in range((top + size) % 2, columns - 2 * size + 1, 2)
            ]
        )
        self._speeds = np.empty(len(self._patches), np.float32)
        self._speed_unit = units.side**2 * units.gain * FAST_STEPS
        self._ranks = [int((len(self._patches) - 1) * (1 - share)) for share in SHARES]
        self._sums = aligned_zeros((4, VALUES))
        # For each value of a row's histograms in each cell of time: where it is in `_sums`.
        order = np.concatenate(descriptor_order(LAYOUT.cells))
        self._order = (order // CELL * VALUES + order % CELL).astype(np.uint32)
        _, *histograms = LAYOUT.columns.values()
        index = np.arange(LAYOUT.row_length, dtype=np.uint32)
        self._columns = np.hstack([index[part].reshape(TIME_CELLS, -1) for part in histograms])

    def add(self, cells: np.ndarray) -> None:
        """Take the next cell of time, (rows, columns, VALUES)."""
        _sum_blocks(cells, self._blocks[self._oldest])
        self._oldest = (self._oldest + 1) % TIME_CELLS

    def describe(self) -> tuple[np.ndarray, np.ndarray]:
        """Return rows without frameNum and t_pos, and their paths (n, FAST_STEPS + 1, 2)."""
        _measure_speeds(self._blocks, self._oldest, self._patches, self._speeds)
        few, many = np.sort(self._speeds)[self._ranks].tolist()
        least = max(min(BRISK * self._speed_unit, few), many, MOTIONLESS * self._speed_unit)
        kept = self._patches[self._speeds >= least]
        rows = np.empty((len(kept), LAYOUT.row_length), np.float32)
        points = np.empty((len(kept), FAST_STEPS + 1, 2), np.float32)
        tables = self._units, self._order, self._columns, self._sums, self._sums.reshape(-1)
        _describe(self._blocks, self._oldest, kept, *tables, rows, points)
        return rows, points


@kernel
def _sum_blocks(cells: np.ndarray, blocks: np.ndarray) -> None:
    """blocks[size - 1, top, left] = Σ cells[top : top + size, left : left + size]."""
    rows, columns, _ = cells.shape
    for size in range(1, BLOCKS + 1):
        for top in range(rows - size + 1):
            for left in range(columns - size + 1):
                for at in range(0, VALUES, LANES):
                    sums = splat(0.0)
                    for y in range(top, top + size):
                        for x in range(left, left + size):
                            sums += load(cells, y, x, at)
                    store(blocks, size - 1, top, left, at, sums)


@inline
def _quarter(patch: np.ndarray, quarter: int) -> tuple[int, int, int]:
    """The index of one of a patch's four blocks, which go by column first."""
    size, top, left = patch[0], patch[1], patch[2]
    return size - 1, top + size * (quarter % 2), left + size * (quarter // 2)


@kernel
def _measure_speeds(
    blocks: np.ndarray, oldest: int, patches: np.ndarray, speeds: np.ndarray
) -> None:
    """Each patch's sum of speeds, as a mean over its cells."""
    for i in range(len(patches)):
        speed = np.float32(0)
        for time in range(oldest, oldest + TIME_CELLS):
            for quarter in range(4):
                speed += blocks[time % TIME_CELLS][_quarter(patches[i], quarter)][SPEED]
        speeds[i] = speed / (4 * patches[i, 0] * patches[i, 0])


@kernel
def _describe(
    blocks: np.ndarray,
    oldest: int,
    patches: np.ndarray,
    units: np.ndarray,
    order: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
    flat_sums: np.ndarray,
    rows: np.ndarray,
    points: np.ndarray,
) -> None:
    for i in range(len(patches)):
        patch, row, path = patches[i], rows[i], points[i]
        side, gain = units[2], units[3]
        cells_a_sum = 1 / (4 * (patch[0] * side) ** 2 * gain * side)
        path[0, 0] = path[0, 1] = 0
        for time in range(TIME_CELLS):
            for quarter in range(4):
                block = blocks[(oldest + time) % TIME_CELLS][_quarter(patch, quarter)]
                for at in range(0, VALUES, LANES):
                    store(sums, quarter, at, load(block, at))
            for pair in range(PAIRS):
                step = time * PAIRS + pair
                for axis in range(2):
                    at = FLOW + 2 * pair + axis
                    flow = sums[0, at] + sums[1, at] + sums[2, at] + sums[3, at]
                    path[step + 1, axis] = path[step, axis] + flow * cells_a_sum * units[axis]
            normalise(sums)
            for value in range(len(order)):
                row[columns[time, value]] = flat_sums[order[value]]
        _fill_shape(path, row)
        _fill_header(patch, units, blocks.shape[2], blocks.shape[3], path, row)


@inline
def _fill_shape(path: np.ndarray, row: np.ndarray) -> None:
    """Cut the path into the line's number of steps, and divide them by their total length."""
    x, y, length = path[0, 0], path[0, 1], np.float32(1e-12)
    for step in range(SHAPE_STEPS):
        before = ((step + 1) * FAST_STEPS - 1) // SHAPE_STEPS
        share = np.float32((step + 1) * FAST_STEPS / SHAPE_STEPS - before)
        dx = path[before, 0] + share * (path[before + 1, 0] - path[before, 0]) - x
        dy = path[before, 1] + share * (path[before + 1, 1] - path[before, 1]) - y
        row[SHAPE + 2 * step], row[SHAPE + 2 * step + 1] = dx, dy
        x, y, length = x + dx, y + dy, length + math.sqrt(dx * dx + dy * dy)
    for at in range(SHAPE, SHAPE + 2 * SHAPE_STEPS):
        row[at] /= length
    row[LENGTH] = length


@inline
def _fill_header(
    patch: np.ndarray, units: np.ndarray, rows: int, columns: int, path: np.ndarray, row: np.ndarray
) -> None:
    """Also move the path, so that its mean is the patch's centre."""
    size = patch[0]
    for axis, (corner, across) in enumerate(((patch[2], columns), (patch[1], rows))):
        centre = (corner + size) * units[axis] - 0.5
        mean = square = 0.0
        for step in range(FAST_STEPS + 1):
            mean += path[step, axis] * (1 / (FAST_STEPS + 1))
            square += path[step, axis] * path[step, axis] * (1 / (FAST_STEPS + 1))
        for step in range(FAST_STEPS + 1):
            path[step, axis] += centre - mean
        row[MEAN + axis], row[POSITION + axis] = centre, (corner + size) / across
        row[SPREAD + axis] = math.sqrt(max(square - mean * mean, 0.0))
    row[SCALE] = 2 * size * math.sqrt(units[0] * units[1]) / PATCH_PIXELS
