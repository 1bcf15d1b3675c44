"""The camera's motion from frame to frame, by aligning thumbnails (Lucas and Kanade, 1981).

Points are complex numbers x + iy, so that a zoom, a rotation and a shift are `z -> a z + b`.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import floor, gather_pairs, maximum, minimum, to_float, to_int, total, where
from kcfcli.core.lanes.native import WIDTH, lane_index, load, splat
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.colour import luma
from kcfcli.core.tracking.patches import Pixels, Thumbnail, planes

THUMBNAIL_PIXELS = 7000
ITERATIONS = (1, 2, 4)  # on each level of the pyramid, from the finest
NOISE = 0.008  # the least spread of the residuals, where brightness spans 1
DAMPING = 2e-5  # for each pixel, so that a featureless picture counts as still


class Similarity(NamedTuple):
    """The map `z -> a z + b` from a frame's points to those of the next."""

    a: complex = 1
    b: complex = 0

    def shift_at(self, point: complex) -> complex:
        """Return how far a point moves."""
        return (self.a - 1) * point + self.b


class CameraMotion:
    """Fits a similarity to all but the targets, and discounts whatever else moves."""

    def __init__(self, pixels: Pixels) -> None:
        self._thumbnail = Thumbnail(pixels, THUMBNAIL_PIXELS)
        rows, columns = self._thumbnail.shape
        self._shapes = [
            (math.ceil(rows / 2**level), math.ceil(columns / 2**level))
            for level in range(len(ITERATIONS))
        ]
        self._now, self._before, self._free = (
            [planes(*shape) for shape in self._shapes] for _ in range(3)
        )
        self._equations = np.zeros((4, 5))
        self._shrink(pixels)

    def update(self, pixels: Pixels, targets: Iterable[Box]) -> Similarity:
        """Return the motion since the last frame, in which the targets had the given boxes."""
        self._now, self._before = self._before, self._now
        self._shrink(pixels)
        self._thumbnail.mask(targets, self._free[0])
        self._reduce(self._free)
        # In thumbnail pixels from the middle, and backward in time: z -> z + (p0 + i p1) z + b.
        warp = np.zeros(4)
        for level in reversed(range(len(ITERATIONS))):
            warp[2:] *= 2
            images = self._now[level], self._before[level], self._free[level]
            _align(*images, self._shapes[level][1], ITERATIONS[level], self._equations, warp)
        a = 1 / complex(1 + warp[0], warp[1])
        middle = complex(pixels.width, pixels.height) / 2
        return Similarity(a, middle - a * (middle + complex(*warp[2:]) * self._thumbnail.step))

    def _shrink(self, pixels: Pixels) -> None:
        luma(self._thumbnail(pixels), self._now[0][None])
        self._reduce(self._now)

    def _reduce(self, pyramid: list[np.ndarray]) -> None:
        for level in range(1, len(pyramid)):
            finer, coarser = (pyramid[k][:, : self._shapes[k][1]] for k in (level - 1, level))
            cv2.pyrDown(finer, coarser)


@kernel
def _align(
    now: np.ndarray,
    before: np.ndarray,
    free: np.ndarray,
    columns: int,
    iterations: int,
    equations: np.ndarray,
    warp: np.ndarray,
) -> None:
    """Take Gauss-Newton steps on `sum w (before(warp(z)) - now(z))^2`, w by Geman and McClure."""
    spread = 0.04 if iterations > 1 else 2 * NOISE
    for _ in range(iterations):
        spread = _accumulate(now, before, free, columns, warp, spread, equations) + NOISE
        for i in range(4):
            equations[i, i] += DAMPING * len(now) * columns * (columns**2 / 8 if i < 2 else 1)
        _solve(equations)
        for i in range(4):
            limit = 1.5 / columns if i < 2 else 1.5
            warp[i] -= min(max(equations[i, 4], -limit), limit)


@inline
def _accumulate(
    now: np.ndarray,
    before: np.ndarray,
    free: np.ndarray,
    columns: int,
    warp: np.ndarray,
    spread: float,
    equations: np.ndarray,
) -> float:
    """Fill the normal equations `[J'WJ | J'Wr]`, and return the weighted mean of |r|."""
    rows, middle_x, middle_y = len(now), (columns - 1) / 2, (len(now) - 1) / 2
    zz = zt = zx = zy = tt = tx = ty = xx = xy = yy = splat(0.0)
    zr = tr = xr = yr = weights = errors = splat(0.0)
    for row in range(1, rows - 1):
        y = row - middle_y
        for start in range(0, columns, WIDTH):
            column = to_float(lane_index() + start)
            x = column - middle_x
            from_x = column + warp[0] * x + (warp[2] - warp[1] * y)
            from_y = warp[1] * x + (row + warp[0] * y + warp[3])
            left = minimum(maximum(floor(from_x), 0), columns - 2)
            top = minimum(maximum(floor(from_y), 0), rows - 2)
            across, down = from_x - left, from_y - top
            a, b = gather_pairs(before, to_int(top), to_int(left))
            c, d = gather_pairs(before, to_int(top) + 1, to_int(left))
            upper, lower = a + (b - a) * across, c + (d - c) * across
            r = upper + (lower - upper) * down - load(now, row, start)
            gx = 0.5 * (load(now, row, start + 1) - load(now, row, start - 1))
            gy = 0.5 * (load(now, row + 1, start) - load(now, row - 1, start))
            zoom, turn = gx * x + gy * y, gy * x - gx * y
            inside = (abs(x) < middle_x) & (abs(across - 0.5) < 1) & (abs(down - 0.5) < 1)
            w = spread**2 / (spread**2 + 0.25 * r * r)
            w = where(inside, w * w * load(free, row, start), 0)
            wz, wt, wx, wy = w * zoom, w * turn, w * gx, w * gy
            zz, zt, zx, zy = zz + wz * zoom, zt + wz * turn, zx + wz * gx, zy + wz * gy
            tt, tx, ty = tt + wt * turn, tx + wt * gx, ty + wt * gy
            xx, xy, yy = xx + wx * gx, xy + wx * gy, yy + wy * gy
            zr, tr, xr, yr = zr + wz * r, tr + wt * r, xr + wx * r, yr + wy * r
            weights, errors = weights + w, errors + w * abs(r)
    sums = (zz, zt, zx, zy, zr, zt, tt, tx, ty, tr, zx, tx, xx, xy, xr, zy, ty, xy, yy, yr)
    for index in range(len(sums)):
        equations[index // 5, index % 5] = total(sums[index])
    return total(errors) / (total(weights) + 1e-6)


@inline
def _solve(equations: np.ndarray) -> None:
    """Leave the solution of a positive definite system in its last column (Gauss-Jordan)."""
    size = len(equations)
    for i in range(size):
        for k in range(size, i - 1, -1):
            equations[i, k] /= equations[i, i]
        for j in range(size):
            if j != i:
                for k in range(size, i - 1, -1):
                    equations[j, k] -= equations[j, i] * equations[i, k]
