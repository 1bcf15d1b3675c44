"""Reading an expansion at each pixel's own displacement, bilinearly, a run of WIDTH pixels at once.

Displacements vary little along a row, so a 3×3 window of vector loads around one of them usually
holds the four corners of every pixel in a run. That is quicker than gathering the corners.
"""

import numpy as np

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import Lanes, floor, gather_pairs, maximum, to_float, to_int, where
from kcfcli.core.lanes.native import WIDTH, lane_index, load, splat
from kcfcli.core.trajectories.edges import clamp
from kcfcli.core.trajectories.expansion import A_XX, A_XY, A_YY, COEFFICIENTS

# b_x, b_y, a_xx, a_yy and a_xy, in the order of an expansion's planes.
Quadratics = tuple[Lanes, ...]


@inline
def window_centre(flow: np.ndarray, y: int, x: int) -> tuple[int, int]:
    """The column and row to which the run from (x, y) moves, going by its middle pixel."""
    _, height, width = flow.shape
    here, middle = np.uint64(y), np.uint64(x + WIDTH // 2)
    column = clamp(x + round(flow[0, here, middle]), -WIDTH, width)
    return column, clamp(y + round(flow[1, here, middle]), 1, height - 2)


@inline
def from_window(image: np.ndarray, column: int, row: int, dx: Lanes, dy: Lanes) -> Quadratics:
    """Interpolate at offsets below 1 from a window's centre, with tent weights on its 3×3 loads."""
    sideways = maximum(-dx, 0.0), 1 - abs(dx), maximum(dx, 0.0)
    downwards = maximum(-dy, 0.0), 1 - abs(dy), maximum(dy, 0.0)
    # The planes of a row lie together, so the row below is COEFFICIENTS planes on.
    centre = row * (image.strides[1] >> 2) + column
    a = b = c = d = e = splat(-0.0)
    for j in range(3):
        for i in range(3):
            weight, plane, at = downwards[j] * sideways[i], (j - 1) * COEFFICIENTS, centre + i - 1
            a += weight * load(image, plane, 0, at)
            b += weight * load(image, plane + 1, 0, at)
            c += weight * load(image, plane + 2, 0, at)
            d += weight * load(image, plane + 3, 0, at)
            e += weight * load(image, plane + 4, 0, at)
    return a, b, c, d, e


@inline
def from_corners(image: np.ndarray, to_x: Lanes, to_y: Lanes, inside: Lanes) -> Quadratics:
    """Interpolate at any positions, by gathering their corners."""
    left, top = floor(where(inside, to_x, 0.0)), floor(where(inside, to_y, 0.0))
    position = to_int(top), to_int(left), to_x - left, to_y - top
    a, b = _bilinear(image, 0, *position), _bilinear(image, 1, *position)
    c, d = _bilinear(image, 2, *position), _bilinear(image, 3, *position)
    return a, b, c, d, _bilinear(image, 4, *position)


@inline
def _bilinear(
    image: np.ndarray, plane: int, rows: Lanes, columns: Lanes, right: Lanes, down: Lanes
) -> Lanes:
    a, b = gather_pairs(image, plane, rows, columns)
    c, d = gather_pairs(image, plane + COEFFICIENTS * (image.shape[1] > 1), rows, columns)
    upper, lower = a + right * (b - a), c + right * (d - c)
    return upper + down * (lower - upper)


@inline
def destination(flow: np.ndarray, y: int, x: int) -> tuple[Lanes, Lanes, Lanes]:
    """Where the flow takes a run, and which of its pixels stay inside the image."""
    _, height, width = flow.shape
    to_x, to_y = to_float(lane_index() + x) + load(flow, 0, y, x), y + load(flow, 1, y, x)
    return to_x, to_y, (to_x >= 0) & (to_x < width - 1) & (to_y >= 0) & (to_y < height - 1)


@inline
def replace_outside(
    sampled: Quadratics, inside: Lanes, first: np.ndarray, y: int, x: int
) -> Quadratics:
    """Give the pixels that leave the image their own curvature, from `first`, and no slope."""
    b_x, b_y, a_xx, a_yy, a_xy = sampled
    return (
        where(inside, b_x, 0.0),
        where(inside, b_y, 0.0),
        where(inside, a_xx, load(first, A_XX, y, x)),
        where(inside, a_yy, load(first, A_YY, y, x)),
        where(inside, a_xy, load(first, A_XY, y, x)),
    )
