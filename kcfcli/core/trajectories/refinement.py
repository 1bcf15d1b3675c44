"""One refinement of Farnebäck's flow: make each pixel's equations, smooth them, and solve.

Each row's equations are smoothed along it at once. Smoothing down the columns waits for a band of
rows, whose results then share their loads.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from kcfcli.core.compiled import inline, subroutine
from kcfcli.core.lanes import LANES, aligned_zeros, padded, prefetch, store
from kcfcli.core.lanes.filters import across, down, even_filter
from kcfcli.core.lanes.native import WIDTH, load
from kcfcli.core.trajectories.edges import replicate_margins
from kcfcli.core.trajectories.expansion import A_XX, A_XY, A_YY, B_X, B_Y, gaussian
from kcfcli.core.trajectories.sampling import new_runs, sample_row

RADIUS = 5
TAPS = gaussian(RADIUS, 1.5)[RADIUS:]
# A centre tap of 1 saves a product. The gain cancels in the solution but for the regulariser.
WINDOW = tuple((TAPS / TAPS[0]).tolist())
REGULARISER = float(0.001 / TAPS[0] ** 4)
EDGE_TRUST = np.array([0.14, 0.14, 0.4472, 0.4472, 0.4472, 1], np.float32)

TERMS = 5  # G_xx, G_xy, G_yy, h_x, h_y of the equations G·flow = h.
BAND = 2 * RADIUS  # So the rows that a band smooths are its own and those of the band above.
ROW = TERMS * LANES
BLOCK = BAND * ROW


class Scratch(NamedTuple):
    """What a refinement keeps from row to row.

    Attributes:
        equations: (TERMS, width) of the present row.
        bands: The last two bands, smoothed along their rows. Each is flat, by block of LANES
            columns, row and term, so that every offset within a block is a constant.
        smoothed: One block, smoothed both ways.
        runs: For `sample_row`.
    """

    equations: np.ndarray
    bands: np.ndarray
    smoothed: np.ndarray
    runs: np.ndarray


def new_scratch(width: int) -> Scratch:
    """Return the scratch for levels up to a width."""
    bands = aligned_zeros((2, (width // LANES + 1) * BLOCK))
    return Scratch(padded((TERMS, width + LANES)), bands, aligned_zeros(BLOCK), new_runs(width))


@subroutine
def refine_band(
    first: np.ndarray,
    second: np.ndarray,
    flow: np.ndarray,
    top: int,
    column_trust: np.ndarray,
    scratch: Scratch,
) -> None:
    """Replace BAND rows of the flow. Call this for top = -BAND, 0, BAND and so on, in order.

    It reads the flow RADIUS rows ahead of where it writes, so it works in place.
    """
    _, height, width = flow.shape
    equations, bands, smoothed, runs = scratch
    above, fresh = bands[top // BAND & 1], bands[~(top // BAND) & 1]
    if top < 0:
        # Lanes past the edge steer the sampling, so they must not see an earlier level's values.
        for term in range(TERMS):
            store(equations, term, width + LANES, 0.0)
    for row in range(min(BAND, height - top)):
        y = top + RADIUS + row
        # A row above or below the level repeats the equations of the nearest one.
        if y == -RADIUS or 0 < y < height:
            sample_row(first, second, flow, max(y, 0), runs, equations)
            _equations(first, flow, max(y, 0), column_trust, equations)
        for x in range(0, width, LANES):
            for term in range(TERMS):
                prefetch(first, term, y + 1, x)
                prefetch(second, term, y + 2, x)
                at = x * (BLOCK // LANES) + row * ROW + term * LANES
                store(fresh, at, even_filter(WINDOW, across(RADIUS, equations, term, x)))
    if top >= 0:
        for x in range(0, width, WIDTH):
            _smooth_columns(above, fresh, x // LANES * BLOCK + x % LANES, smoothed)
            for y in range(top, min(top + BAND, height)):
                _solve(smoothed, (y - top) * ROW, flow, y, x)


@register_jitable
def edge_trust(position: Any, size: int) -> Any:
    """The weight of some rows or columns, which is less near the edges."""
    return EDGE_TRUST[np.minimum(position, 5)] * EDGE_TRUST[np.minimum(size - 1 - position, 5)]


@inline
def _equations(
    first: np.ndarray, flow: np.ndarray, y: int, column_trust: np.ndarray, row: np.ndarray
) -> None:
    """Replace the quadratics that the flow points at by how they differ from the pixels' own."""
    _, height, width = flow.shape
    row_weight = np.float32(0.5) * edge_trust(y, height)
    for x in range(0, width, WIDTH):
        u, v = load(flow, 0, y, x), load(flow, 1, y, x)
        half = row_weight * load(column_trust, x)
        alpha = half * (load(first, A_XX, y, x) + load(row, A_XX, x))
        beta = half * (load(first, A_YY, y, x) + load(row, A_YY, x))
        gamma = 0.5 * half * (load(first, A_XY, y, x) + load(row, A_XY, x))
        d_x = half * (load(first, B_X, y, x) - load(row, B_X, x)) + alpha * u + gamma * v
        d_y = half * (load(first, B_Y, y, x) - load(row, B_Y, x)) + gamma * u + beta * v
        store(row, 0, x, alpha * alpha + gamma * gamma)
        store(row, 1, x, gamma * (alpha + beta))
        store(row, 2, x, beta * beta + gamma * gamma)
        store(row, 3, x, alpha * d_x + gamma * d_y)
        store(row, 4, x, gamma * d_x + beta * d_y)
    for term in range(TERMS):
        replicate_margins(row[term], width)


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
    g_xx, g_xy, g_yy, h_x, h_y = down(TERMS, smoothed, at, LANES)
    # Rounding can take the determinant of a straight edge below zero.
    inverse = 1 / (abs(g_xx * g_yy - g_xy * g_xy) + REGULARISER)
    store(flow, 0, y, x, (g_yy * h_x - g_xy * h_y) * inverse)
    store(flow, 1, y, x, (g_xx * h_y - g_xy * h_x) * inverse)
