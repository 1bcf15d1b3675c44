"""Reading a row of an expansion at each pixel's own displacement, bilinearly.

Displacements vary little along a row, so a 3×3 window of whole loads around one of them usually
holds the corners of a whole run of WIDTH pixels. That is quicker than gathering them. The other
runs are listed and mended afterwards, as the processor would often guess a branch wrong.
"""

import numpy as np

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import (
    Lanes,
    all_lanes,
    floor,
    gather_pairs,
    maximum,
    store,
    to_float,
    to_int,
    where,
)
from kcfcli.core.lanes.native import WIDTH, lane_index, load, splat
from kcfcli.core.trajectories.edges import clamp
from kcfcli.core.trajectories.expansion import A_XX, COEFFICIENTS


def new_runs(width: int) -> np.ndarray:
    """Return the scratch for rows up to a width."""
    return np.zeros((2, width // WIDTH + 2), np.int64)


@inline
def sample_row(
    first: np.ndarray,
    second: np.ndarray,
    flow: np.ndarray,
    y: int,
    runs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` (COEFFICIENTS, width) with `second` at (x + u, y + v).

    A pixel that leaves the image meets its own curvature, from `first`, and no slope.
    """
    _, height, width = flow.shape
    misfits, leavers = runs[0], runs[1]
    misfit_count = leaver_count = np.uint64(0)
    row_length, has_windows = second.strides[1] >> 2, height > 2
    ahead = _window(flow, y, 0)
    for x in range(0, width, WIDTH):
        # Each window is found a run early, so that its loads needn't wait for their address.
        (column, row, dx, dy), ahead = ahead, _window(flow, y, x + WIDTH)
        if has_windows:
            _from_window(second, row * row_length + column, dx, dy, out, x)
        misfit = not (all_lanes(maximum(abs(dx), abs(dy)) < 1) & has_windows)
        misfits[misfit_count] = leavers[leaver_count] = x
        misfit_count += np.uint64(misfit)
        leaver_count += np.uint64(misfit | (column <= 0) | (column >= width - WIDTH))
    for x in misfits[:misfit_count]:
        _from_corners(second, flow, y, x, out)
    for x in leavers[:leaver_count]:
        _, _, inside = _destination(flow, y, x)
        # A choice by `where` would become a masked store, which is slow on AMD.
        stays, leaves = where(inside, 1.0, 0.0), where(inside, 0.0, 1.0)
        for plane in range(COEFFICIENTS):
            own = leaves * load(first, plane, y, x) if plane >= A_XX else splat(0.0)
            store(out, plane, x, own + stays * load(out, plane, x))


@inline
def _window(flow: np.ndarray, y: int, x: int) -> tuple[int, int, Lanes, Lanes]:
    """The column and row at the centre of a run's window, and each pixel's offset from there."""
    _, height, width = flow.shape
    here, middle = np.uint64(y), np.uint64(x + WIDTH // 2)
    column = clamp(x + round(flow[0, here, middle]), -WIDTH, width)
    row = clamp(y + round(flow[1, here, middle]), 1, height - 2)
    return column, row, load(flow, 0, y, x) - (column - x), load(flow, 1, y, x) - (row - y)


@inline
def _from_window(
    image: np.ndarray, centre: int, dx: Lanes, dy: Lanes, out: np.ndarray, x: int
) -> None:
    """The planes of a row lie together, so the row below is COEFFICIENTS planes on."""
    sideways = maximum(-dx, 0.0), 1 - abs(dx), maximum(dx, 0.0)
    downwards = maximum(-dy, 0.0), 1 - abs(dy), maximum(dy, 0.0)
    a = b = c = d = e = splat(-0.0)
    for j in range(3):
        for i in range(3):
            weight, plane, at = downwards[j] * sideways[i], (j - 1) * COEFFICIENTS, centre + i - 1
            a += weight * load(image, plane, 0, at)
            b += weight * load(image, plane + 1, 0, at)
            c += weight * load(image, plane + 2, 0, at)
            d += weight * load(image, plane + 3, 0, at)
            e += weight * load(image, plane + 4, 0, at)
    for plane, value in enumerate((a, b, c, d, e)):
        store(out, plane, x, value)


@inline
def _from_corners(image: np.ndarray, flow: np.ndarray, y: int, x: int, out: np.ndarray) -> None:
    to_x, to_y, inside = _destination(flow, y, x)
    left, top = floor(where(inside, to_x, 0.0)), floor(where(inside, to_y, 0.0))
    columns, rows, right, down = to_int(left), to_int(top), to_x - left, to_y - top
    below = COEFFICIENTS if image.shape[1] > 1 else 0
    for plane in range(COEFFICIENTS):
        a, b = gather_pairs(image, plane, rows, columns)
        c, d = gather_pairs(image, plane + below, rows, columns)
        upper, lower = a + right * (b - a), c + right * (d - c)
        store(out, plane, x, upper + down * (lower - upper))


@inline
def _destination(flow: np.ndarray, y: int, x: int) -> tuple[Lanes, Lanes, Lanes]:
    _, height, width = flow.shape
    to_x, to_y = to_float(lane_index() + x) + load(flow, 0, y, x), y + load(flow, 1, y, x)
    return to_x, to_y, (to_x >= 0) & (to_x < width - 1) & (to_y >= 0) & (to_y < height - 1)
