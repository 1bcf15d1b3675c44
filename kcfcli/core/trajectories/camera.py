"""The camera's motion between two frames, and the warp that takes it out."""

import math

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    all_lanes,
    gather,
    lane,
    lane_index,
    load,
    minimum,
    rint,
    splat,
    store,
    to_float,
    to_int,
    where,
)
from kcfcli.core.trajectories.homography import project

BORDER = 5  # Pixels at the edge of the current frame that the warp doesn't read.
SUBPIXEL_BITS = 5
SUBPIXELS = 1 << SUBPIXEL_BITS


def draw_mask(people: np.ndarray | None, mask: np.ndarray) -> None:
    """Set a mask to 0 inside boxes (n, 4) of left, top, right, bottom, and to 1 elsewhere."""
    mask[:] = 1
    if people is not None:
        for left, top, right, bottom in np.clip(people, -1, max(mask.shape)).tolist():
            rows = slice(max(math.ceil(top), 0), math.floor(bottom) + 1)
            mask[rows, max(math.ceil(left), 0) : math.floor(right) + 1] = 0


def flow_matches(corners: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Return x, y, x′, y′ (4, n) for corners (n, 2) carried by a flow (2, height, width)."""
    matches = np.empty((4, len(corners)), np.float32)
    _follow(corners, flow, matches)
    return matches


@kernel
def _follow(corners: np.ndarray, flow: np.ndarray, matches: np.ndarray) -> None:
    for i in range(len(corners)):
        for axis in range(2):
            matches[axis, i] = corners[i, axis]
            matches[2 + axis, i] = corners[i, axis] + flow[axis, corners[i, 1], corners[i, 0]]


@kernel
def warp_back(previous: np.ndarray, current: np.ndarray, m: np.ndarray, out: np.ndarray) -> None:
    """Read `current` at m·(x, y), or `previous` at (x, y) where that is near or past the edge.

    The frames are padded uint8. Positions are rounded to 1/32 pixel, as in OpenCV's warp.
    """
    height, width = out.shape
    h = (m[0, 0], m[0, 1], m[0, 2], m[1, 0], m[1, 1], m[1, 2], m[2, 0], m[2, 1])
    for y in range(height):
        for x in range(0, width, LANES):
            column = to_float(lane_index() + x)
            to_x, to_y, _ = project(h, column, splat(np.float32(y)))
            inside = (to_x > BORDER) & (to_x < width - 1 - BORDER)
            inside &= (to_y > BORDER) & (to_y < height - 1 - BORDER)
            fine_x = to_int(rint(where(inside, to_x, 0.0) * SUBPIXELS))
            fine_y = to_int(rint(where(inside, to_y, 0.0) * SUBPIXELS))
            left, top = fine_x >> SUBPIXEL_BITS, fine_y >> SUBPIXEL_BITS
            right, down = fine_x & SUBPIXELS - 1, fine_y & SUBPIXELS - 1
            a, b, c, d = _corners(current, top, left, inside)
            near, far = (SUBPIXELS - down) * a + down * c, (SUBPIXELS - down) * b + down * d
            value = (
                SUBPIXELS - right
            ) * near + right * far + SUBPIXELS**2 // 2 >> 2 * SUBPIXEL_BITS
            store(out, y, x, where(inside, value, load(previous, y, x)))


@inline
def _corners(image: np.ndarray, top: Lanes, left: Lanes, inside: Lanes) -> tuple[Lanes, ...]:
    """The 2×2 pixels from each position on. Most warps are so slight that these lie in a row."""
    y, x = lane(top, LANES // 2), lane(left, LANES // 2) - LANES // 2
    if y > 0 and all_lanes(~inside | (top == y) & (left == lane_index() + x)):
        a, b = load(image, y, x), load(image, y, x + 1)
        return a, b, load(image, y + 1, x), load(image, y + 1, x + 1)
    upper, lower = gather(image, top, left), gather(image, minimum(top + 1, len(image) - 1), left)
    return upper & 255, upper >> 8 & 255, lower & 255, lower >> 8 & 255
