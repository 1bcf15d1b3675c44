"""One refinement of Farnebäck's flow: make each pixel's equations, smooth them, and solve.

Each row's equations are smoothed along it at once. Smoothing down the columns waits for a band of
rows, whose results then share their loads.
"""

from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import inline, subroutine
from kcfcli.core.lanes import LANES, aligned_zeros, padded, prefetch, store
from kcfcli.core.lanes.filters import across, down, even_filter
from kcfcli.core.lanes.native import WIDTH, load
from kcfcli.core.trajectories.equations import TERMS, row_equations
from kcfcli.core.trajectories.expansion import gaussian
from kcfcli.core.trajectories.tiles import TILE_HEIGHT, is_marked

BAND = TILE_HEIGHT
RADIUS = BAND // 2  # So the rows that a band smooths are its own and those of the band above.
TAPS = gaussian(RADIUS, 1.5)[RADIUS:]
# A centre tap of 1 saves a product. The gain cancels in the solution but for the regulariser.
WINDOW = tuple((TAPS / TAPS[0]).tolist())
REGULARISER = float(0.001 / TAPS[0] ** 4)

ROW = TERMS * LANES
BLOCK = BAND * ROW


class Scratch(NamedTuple):
    """What a refinement keeps from row to row.

    Attributes:
        equations: (TERMS, width) of the present row.
        bands: The last two bands, smoothed along their rows. Each is flat, by block of LANES
            columns, row and term, so that every offset within a block is a constant.
        smoothed: One block, smoothed both ways.
        lists: Room for three lists of columns.
    """

    equations: np.ndarray
    bands: np.ndarray
    smoothed: np.ndarray
    lists: np.ndarray


def new_scratch(width: int) -> Scratch:
    """Return the scratch for levels up to a width."""
    bands = aligned_zeros((2, (width // LANES + 1) * BLOCK))
    lists = np.zeros((3, width // WIDTH + 2), np.int64)
    return Scratch(padded((TERMS, width + LANES)), bands, aligned_zeros(BLOCK), lists)


@subroutine
def refine_band(
    first: np.ndarray,
    second: np.ndarray,
    flow: np.ndarray,
    top: int,
    tiles: np.ndarray,
    column_trust: np.ndarray,
    scratch: Scratch,
) -> None:
    """Replace BAND rows of the flow in the marked tiles. Call it for top = -BAND, 0, BAND, ...

    It reads the flow RADIUS rows ahead of where it writes, so it works in place.
    """
    _, height, width = flow.shape
    equations, bands, smoothed, lists = scratch
    parity = top // BAND % 2
    above, fresh = bands[parity], bands[1 - parity]
    if top < 0:
        # Lanes past the edge steer the sampling, so they must not see an earlier level's values.
        for term in range(TERMS):
            store(equations, term, width + LANES, 0.0)
    block_count, run_count = _list_work(tiles, top, width, lists[0], lists[1])
    if block_count == 0:
        return
    blocks, runs = lists[0, :block_count], lists[1, : run_count + 1]
    for row in range(min(BAND, height - top)):
        y = top + RADIUS + row
        # A row above or below the level repeats the equations of the nearest one.
        if y == -RADIUS or 0 < y < height:
            row_equations(first, second, flow, max(y, 0), runs, column_trust, lists[2], equations)
        for x in blocks:
            for term in range(TERMS):
                prefetch(first, term, y + 1, x)
                prefetch(second, term, y + 2, x)
                at = x * (BLOCK // LANES) + row * ROW + term * LANES
                store(fresh, at, even_filter(WINDOW, across(RADIUS, equations, term, x)))
    for x in range(0, width if top >= 0 else 0, WIDTH):
        if is_marked(tiles, top, x):
            _smooth_columns(above, fresh, x // LANES * BLOCK + x % LANES, smoothed)
            for y in range(top, min(top + BAND, height)):
                _solve(smoothed, (y - top) * ROW, flow, y, x)


@inline
def _list_work(
    tiles: np.ndarray, top: int, width: int, blocks: np.ndarray, runs: np.ndarray
) -> tuple[int, int]:
    """List and count the blocks that this band or the next needs, and the runs in their reach."""
    block_count = run_count = done = 0
    for x in range(0, width, LANES):
        if is_marked(tiles, max(top, 0), x) or is_marked(tiles, top + BAND, x):
            blocks[block_count] = x
            block_count += 1
            for run in range(max(x - WIDTH, done), min(x + LANES + WIDTH, width), WIDTH):
                runs[run_count] = run
                run_count += 1
            done = x + LANES + WIDTH
    runs[run_count] = 0
    return block_count, run_count


@inline
def _smooth_columns(above: np.ndarray, fresh: np.ndarray, start: int, out: np.ndarray) -> None:
    for term in range(0, ROW, LANES):
        rows = down(BAND, above, start + term, ROW)
        for row in range(BAND):
            window = (*rows, load(fresh, start + term + row * ROW))
            store(out, term + row * ROW, even_filter(WINDOW, window))
            rows = window[1:]


@inline
def _solve(smoothed: np.ndarray, at: int, flow: np.ndarray, y: int, x: int) -> None:
    """d = G⁻¹h, by Cramer's rule."""
    g_xx, g_xy, g_yy, h_x, h_y = down(TERMS, smoothed, at, LANES)
    # Rounding can take the determinant of a straight edge below zero.
    inverse = 1 / (abs(g_xx * g_yy - g_xy * g_xy) + REGULARISER)
    store(flow, 0, y, x, (g_yy * h_x - g_xy * h_y) * inverse)
    store(flow, 1, y, x, (g_xx * h_y - g_xy * h_x) * inverse)
