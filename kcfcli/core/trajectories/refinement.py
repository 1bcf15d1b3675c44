"""One refinement of Farnebäck's flow: make each pixel's equations, smooth them, and solve.

Done a row at a time, the five terms of the equations overflow the first-level cache and the work
waits on the second. So a band of rows is crossed in blocks 16 pixels wide, each of which passes
through all three steps in a few kilobytes.
"""

from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import inline, subroutine
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    across,
    aligned_zeros,
    down,
    even_filter,
    lane_index,
    load,
    prefetch,
    store,
    to_float,
    where,
)
from kcfcli.core.trajectories.expansion import A_XX, A_XY, A_YY, B_X, B_Y, COEFFICIENTS, gaussian
from kcfcli.core.trajectories.sampling import sample

RADIUS = 5
WINDOW = tuple(gaussian(RADIUS, 1.5)[RADIUS:].tolist())
EDGE_TRUST = np.array([0.14, 0.14, 0.4472, 0.4472, 0.4472, 1], np.float32)

TERMS = 5  # G_xx, G_xy, G_yy, h_x, h_y of the equations G·flow = h.
BAND = 2 * RADIUS  # So the rows that a band smooths are its own and those of the band above.
BLOCK = BAND * TERMS * LANES


class Blocks(NamedTuple):
    """Flat scratch, so that every offset in a block is a constant.

    Attributes:
        fresh: The block's equations, by row and term.
        above: Those of the previous band, for each block across the level.
        smoothed: By row and term, the last three blocks smoothed down the columns, and a margin.
    """

    fresh: np.ndarray
    above: np.ndarray
    smoothed: np.ndarray


def new_blocks(width: int) -> Blocks:
    """Return the scratch for levels up to a width."""
    count = width // LANES + 1
    return Blocks(aligned_zeros(BLOCK), aligned_zeros((count, BLOCK)), aligned_zeros(4 * BLOCK))


@subroutine
def refine_band(
    first: np.ndarray, second: np.ndarray, flow: np.ndarray, top: int, blocks: Blocks
) -> None:
    """Replace BAND rows of the flow. Call this for top = -BAND, 0, BAND and so on, in order.

    It reads the flow RADIUS rows ahead of where it writes, so it works in place.
    """
    _, height, width = flow.shape
    start, stop = max(top + RADIUS, 0), min(top + RADIUS + BAND, height)
    for x in range(0, width + LANES, LANES):
        if x < width:
            above = blocks.above[x // LANES]
            for y in range(start, stop):
                sample(second, flow, y, x, blocks.fresh, (y - top - RADIUS) * TERMS * LANES)
            for y in range(start, stop):
                _equations(first, flow, y, x, blocks.fresh, (y - top - RADIUS) * TERMS * LANES)
            _replicate_rows(start - top - RADIUS, stop - top - RADIUS, above, blocks.fresh)
            _smooth_columns(above, blocks.fresh, blocks.smoothed)
        if top >= 0:
            _replicate_columns(x, width, blocks.smoothed)
            if x > 0:
                for y in range(top, min(top + BAND, height)):
                    _solve(blocks.smoothed, (y - top) * TERMS * 4 * LANES, flow, y, x - LANES)


@inline
def _equations(
    first: np.ndarray, flow: np.ndarray, y: int, x: int, block: np.ndarray, at: int
) -> None:
    """Replace the quadratic that the flow points at by how it differs from the pixel's own."""
    _, height, width = flow.shape
    u, v, column = load(flow, 0, y, x), load(flow, 1, y, x), to_float(lane_index() + x)
    inside = (column + u >= 0) & (column + u < width - 1) & (y + v >= 0) & (y + v < height - 1)
    p_xx, p_yy, p_xy = load(first, A_XX, y, x), load(first, A_YY, y, x), load(first, A_XY, y, x)
    # A pixel that leaves the image meets its own curvature and no slope.
    q_x = where(inside, load(block, at + B_X * LANES), 0.0)
    q_y = where(inside, load(block, at + B_Y * LANES), 0.0)
    q_xx = where(inside, load(block, at + A_XX * LANES), p_xx)
    q_yy = where(inside, load(block, at + A_YY * LANES), p_yy)
    q_xy = where(inside, load(block, at + A_XY * LANES), p_xy)
    for plane in range(COEFFICIENTS):
        prefetch(first, plane, y, x + 2 * LANES)

    row_trust = EDGE_TRUST[np.uint64(min(y, 5))] * EDGE_TRUST[np.uint64(min(height - 1 - y, 5))]
    half = 0.5 * _column_trust(column) * _column_trust(width - 1 - column) * row_trust
    alpha, beta, gamma = half * (p_xx + q_xx), half * (p_yy + q_yy), 0.5 * half * (p_xy + q_xy)
    d_x = half * (load(first, B_X, y, x) - q_x) + alpha * u + gamma * v
    d_y = half * (load(first, B_Y, y, x) - q_y) + gamma * u + beta * v
    store(block, at, alpha * alpha + gamma * gamma)
    store(block, at + LANES, gamma * (alpha + beta))
    store(block, at + 2 * LANES, beta * beta + gamma * gamma)
    store(block, at + 3 * LANES, alpha * d_x + gamma * d_y)
    store(block, at + 4 * LANES, gamma * d_x + beta * d_y)


@inline
def _column_trust(distance: Lanes) -> Lanes:
    return where(distance < 2, EDGE_TRUST[0], where(distance < 5, EDGE_TRUST[2], 1.0))


@inline
def _replicate_rows(start: int, stop: int, above: np.ndarray, fresh: np.ndarray) -> None:
    """Fill the rows of a block that lie above or below the level."""
    row = TERMS * LANES
    for at in range(start * row - LANES, -1, -LANES):
        store(fresh, at, load(fresh, at + row))
    for at in range(max(stop, 0) * row, BLOCK, LANES):
        store(fresh, at, load(fresh, at - row) if at >= row else load(above, BLOCK - row + at))


@inline
def _smooth_columns(above: np.ndarray, fresh: np.ndarray, smoothed: np.ndarray) -> None:
    row = TERMS * LANES
    for at in range(0, row, LANES):
        rows = down(BAND, above, at, row) + down(BAND, fresh, at, row)
        results = even_filter(WINDOW, rows)
        for j in range(BAND):
            store(smoothed, 4 * (j * row + at) + 2 * LANES, results[j])
            store(above, j * row + at, rows[BAND + j])
            prefetch(above, BLOCK + j * row + at)


@inline
def _replicate_columns(x: int, width: int, smoothed: np.ndarray) -> None:
    """Fill the columns around block x that lie left or right of the level."""
    if 0 < x <= width - LANES:
        return
    for at in range(0, 4 * BLOCK, 4 * LANES):
        if width - x < LANES:
            edge = at + 2 * LANES + max(width - x, 0)
            store(smoothed, edge, smoothed[np.uint64(edge - 1)])
        if x == 0:
            store(smoothed, at, smoothed[np.uint64(at + 2 * LANES)])
            store(smoothed, at + LANES, load(smoothed, at + 2 * LANES))


@inline
def _solve(smoothed: np.ndarray, at: int, flow: np.ndarray, y: int, x: int) -> None:
    step = 4 * LANES
    g_xx, g_xy = _smooth_row(smoothed, at), _smooth_row(smoothed, at + step)
    g_yy = _smooth_row(smoothed, at + 2 * step)
    h_x, h_y = _smooth_row(smoothed, at + 3 * step), _smooth_row(smoothed, at + 4 * step)
    # Rounding can take the determinant of a straight edge below zero.
    inverse = 1 / (abs(g_xx * g_yy - g_xy * g_xy) + 0.001)
    store(flow, 0, y, x, (g_yy * h_x - g_xy * h_y) * inverse)
    store(flow, 1, y, x, (g_xx * h_y - g_xy * h_x) * inverse)


@inline
def _smooth_row(smoothed: np.ndarray, at: int) -> Lanes:
    """Smooth the middle one of three blocks along its row, and move them up for the next."""
    (result,) = even_filter(WINDOW, across(RADIUS, smoothed, at + LANES))
    store(smoothed, at, load(smoothed, at + LANES))
    store(smoothed, at + LANES, load(smoothed, at + 2 * LANES))
    return result
