"""A short cut to the stabilised flow when the camera is nearly still.

The first flow less the camera's motion is then nearly the same field as a second flow. A tile is
computed again only if the two could differ there, which is so in three cases:

- The warp changes its pixels about as much as they change from frame to frame. Its rounding and
  blur are then what the second flow sees.
- Something moves at the border, where the warped frame shows the previous frame instead.
- The next coarser level, from which it starts, came out different.
"""

import numpy as np

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    highest,
    lane_index,
    load,
    mask_bits,
    maximum,
    splat,
    store,
    to_float,
    total,
    where,
)
from kcfcli.core.trajectories.camera import BORDER
from kcfcli.core.trajectories.tiles import TILE_HEIGHT, TILE_WIDTH, is_marked, mark

# These limits keep the output about as close to the whole second flow's as other RANSAC samples do.
STILL_CAMERA = 0.3  # The most that the homography may move a corner of the frame, in pixels.
MIN_SIDE = 100  # In smaller frames nearly every patch touches the border, and little is saved.
WARP_SHARE = 0.35  # Of the change between frames, the most that the warp may add to a tile,
WARP_ALLOWANCE = 0.025  # and the mean change in grey levels that it may add besides.
BORDER_SPEED = 0.4  # In pixels of a level, as are the next three.
COARSE_DIFFERENCE = 0.2
REACH = 4  # How far a change spreads.
NO_FLOW = 0.1  # Flat and unchanged areas have no flow, and so no camera motion to take out.

Camera = tuple[float, ...]


@inline
def camera_motion(h: np.ndarray, scale: float) -> Camera:
    """H - I by rows, less its last entry, for a level whose pixels are `scale` times as large."""
    first_row = h[0, 0] - 1, h[0, 1], h[0, 2] / scale
    second_row = h[1, 0], h[1, 1] - 1, h[1, 2] / scale
    return first_row + second_row + (h[2, 0] * scale, h[2, 1] * scale)


@inline
def _shift(camera: Camera, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """H·(x, y) - (x, y), to first order in H - I."""
    depth = camera[6] * x + camera[7] * y
    shift_x = camera[0] * x + camera[1] * y + camera[2] - depth * x
    return shift_x, camera[3] * x + camera[4] * y + camera[5] - depth * y


@inline
def applies(homography: np.ndarray, shape: tuple[int, int]) -> bool:
    """Whether the short cut suits a pair of frames of this shape."""
    if min(shape) < MIN_SIDE:
        return False
    corner = lane_index()
    x, y = to_float((corner & 1) * shape[1]), to_float((corner >> 1 & 1) * shape[0])
    shift_x, shift_y = _shift(camera_motion(homography, 1.0), x, y)
    return highest(shift_x * shift_x + shift_y * shift_y) <= STILL_CAMERA**2


@inline
def less_camera(raw: np.ndarray, camera: Camera, y: int, x: int) -> tuple[Lanes, Lanes]:
    """d - w·shift(p + d) for the flow d at p, where w = |d|² / (|d|² + NO_FLOW²)."""
    u, v = load(raw, 0, y, x), load(raw, 1, y, x)
    shift_x, shift_y = _shift(camera, to_float(lane_index() + x) + u, y + v)
    squared_speed = u * u + v * v
    weight = squared_speed / (squared_speed + NO_FLOW**2)
    return u - weight * shift_x, v - weight * shift_y


@inline
def subtract_camera(raw: np.ndarray, camera: Camera, out: np.ndarray) -> None:
    _, height, width = out.shape
    for y in range(height):
        for x in range(0, width, LANES):
            u, v = less_camera(raw, camera, y, x)
            store(out, 0, y, x, u)
            store(out, 1, y, x, v)


@inline
def measure_warp(
    previous: np.ndarray, current: np.ndarray, warped: np.ndarray, excess: np.ndarray
) -> None:
    """The mean over each tile of |warped - current| - WARP_SHARE·|current - previous|."""
    height, width = current.shape
    for top in range(0, height, TILE_HEIGHT):
        for x in range(0, width, TILE_WIDTH):
            by_warp = by_time = splat(0)
            for y in range(max(top, BORDER + 2), min(top + TILE_HEIGHT, height - BORDER - 2)):
                pixels = load(current, y, x)
                by_warp += _distance(pixels, load(warped, y, x))
                by_time += _distance(pixels, load(previous, y, x))
            inside = (lane_index() + x >= BORDER + 2) & (lane_index() + x < width - BORDER - 2)
            over = total(where(inside, to_float(by_warp) - WARP_SHARE * to_float(by_time), 0.0))
            excess[top // TILE_HEIGHT, x // TILE_WIDTH] = over / (TILE_HEIGHT * TILE_WIDTH)


@inline
def _distance(a: Lanes, b: Lanes) -> Lanes:
    return maximum(a - b, b - a)


@inline
def mark_warped(
    excess: np.ndarray, full_shape: tuple[int, int], shape: tuple[int, int], tiles: np.ndarray
) -> None:
    """Mark a level's tiles whose part of the frame the warp changes too much."""
    rows, columns = -(-full_shape[0] // TILE_HEIGHT), -(-full_shape[1] // TILE_WIDTH)
    scale = full_shape[1] / shape[1]
    for row in range(-(-shape[0] // TILE_HEIGHT)):
        top, bottom = _covered(row, scale, rows)
        for column in range(-(-shape[1] // TILE_WIDTH)):
            left, right = _covered(column, scale, columns)
            over = 0.0
            for j in range(top, bottom):
                for i in range(left, right):
                    over += excess[j, i] - WARP_ALLOWANCE
            tiles[row, column] |= over > 0


@inline
def _covered(tile: int, scale: float, count: int) -> tuple[int, int]:
    """The range of the `count` full-size tiles that lie mostly under a level's tile."""
    return min(int(tile * scale + 0.5), count - 1), min(int((tile + 1) * scale + 0.5), count)


@inline
def mark_border(flow: np.ndarray, scale: float, tiles: np.ndarray) -> None:
    """Mark the tiles around what moves in the border of a level, or just inside it."""
    depth = int((BORDER + 1) / scale) + 3
    _, height, width = flow.shape
    for y in range(height):
        x = 0
        while x < width:
            column = lane_index() + x
            near_edge = (
                (column < depth) | (column >= width - depth) | (not depth <= y < height - depth)
            )
            speed = maximum(abs(load(flow, 0, y, x)), abs(load(flow, 1, y, x)))
            _mark_around(near_edge & (speed > BORDER_SPEED), y, x, 1.0, tiles)
            x += LANES
            if depth <= y < height - depth:
                x = max(x, (width - depth) // LANES * LANES)


@inline
def mark_differences(
    raw: np.ndarray,
    camera: Camera,
    flow: np.ndarray,
    tiles: np.ndarray,
    step: float,
    finer_tiles: np.ndarray,
) -> None:
    """Mark the finer level's tiles wherever the computed flow is not the subtracted one."""
    _, height, width = flow.shape
    for y in range(height):
        for x in range(0, width, LANES):
            if is_marked(tiles, y, x):
                u, v = less_camera(raw, camera, y, x)
                difference = maximum(abs(load(flow, 0, y, x) - u), abs(load(flow, 1, y, x) - v))
                _mark_around(difference > COARSE_DIFFERENCE, y, x, step, finer_tiles)


@inline
def _mark_around(chosen: Lanes, y: int, x: int, step: float, tiles: np.ndarray) -> None:
    """Mark the tiles in reach of some pixels from (x, y) on, in a level `step` times as large."""
    if mask_bits(chosen):
        first = -highest(where(chosen, 0 - lane_index(), -LANES))
        last = highest(where(chosen, lane_index(), 0))
        row, left, right = int(y * step), int((x + first) * step), int((x + last) * step)
        mark(tiles, row - REACH, left - REACH, row + REACH, right + REACH)
