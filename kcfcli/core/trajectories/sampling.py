"""Reading the planes of an image at each pixel's own displacement, bilinearly."""

import numpy as np

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    across,
    all_lanes,
    floor,
    gather_pairs,
    lane_index,
    load,
    maximum,
    minimum,
    prefetch,
    rint,
    splat,
    store,
    to_float,
    to_int,
)
from kcfcli.core.trajectories.edges import clamp
from kcfcli.core.trajectories.expansion import COEFFICIENTS


@inline
def sample(image: np.ndarray, flow: np.ndarray, y: int, x: int, out: np.ndarray, at: int) -> None:
    """Store each plane at (x + u, y + v), one after another; anything where that is outside.

    Displacements vary little along a row, so a 3×3 window of whole loads around one of them
    usually holds the corners of all 16. That takes a third of the time of gathering them.
    """
    width = image.shape[2]
    u, v = load(flow, 0, y, x), load(flow, 1, y, x)
    middle = np.uint64(min(x + LANES // 2, width - 1))
    near_u, near_v = flow[0, np.uint64(y), middle], flow[1, np.uint64(y), middle]
    dx, dy = u - rint(splat(near_u)), v - rint(splat(near_v))
    column, row = x + round(near_u), y + round(near_v)
    if all_lanes(maximum(abs(dx), abs(dy)) <= 1):
        _from_window(image, clamp(column, -LANES, width), row, dx, dy, out, at)
    else:
        _from_corners(image, to_float(lane_index() + x) + u, y + v, out, at)
    for plane in range(COEFFICIENTS):
        prefetch(image, plane, row, column + 3 * LANES)
    for axis in range(2):
        prefetch(flow, axis, y, x + 2 * LANES)


@inline
def _from_window(
    image: np.ndarray, column: int, row: int, dx: Lanes, dy: Lanes, out: np.ndarray, at: int
) -> None:
    left, right, up, down = maximum(-dx, 0.0), maximum(dx, 0.0), maximum(-dy, 0.0), maximum(dy, 0.0)
    centre, level, last = 1 - abs(dx), 1 - abs(dy), image.shape[1] - 1
    rows = clamp(row - 1, 0, last), clamp(row, 0, last), clamp(row + 1, 0, last)
    for plane in range(COEFFICIENTS):
        value = splat(0.0)
        for j, weight in enumerate((up, level, down)):
            a, b, c = across(1, image, plane, rows[j], column)
            value += weight * (left * a + centre * b + right * c)
        store(out, at + plane * LANES, value)


@inline
def _from_corners(image: np.ndarray, to_x: Lanes, to_y: Lanes, out: np.ndarray, at: int) -> None:
    _, height, width = image.shape
    left = floor(maximum(minimum(to_x, width - 2), 0.0))
    top = floor(maximum(minimum(to_y, height - 2), 0.0))
    columns, rows, right, down = to_int(left), to_int(top), to_x - left, to_y - top
    for plane in range(COEFFICIENTS):
        a, b = gather_pairs(image, plane, rows, columns)
        c, d = gather_pairs(image, plane, minimum(rows + 1, height - 1), columns)
        upper, lower = a + right * (b - a), c + right * (d - c)
        store(out, at + plane * LANES, upper + down * (lower - upper))
