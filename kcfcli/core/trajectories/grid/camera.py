"""The camera's motion as an affine field fitted to the flow, and the flow with it taken out.

The fit is least squares, reweighted a few times so that what moves by itself drops out. A point
with residual r weighs t / (1 + r² / s²)², after Geman and McClure, where s shrinks from round to
round. t is its texture, from 0 to 1, since with none the flow is zero whatever the camera does.
"""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, Lanes, lane_index, load, splat, store, to_float, total, where

SPREADS = (1e3, 1.0, 0.5, 0.25, 0.12, 0.12)  # s, in pixels
ROW_STEP = 3  # between the rows that are fitted
FLAT = 100.0  # the squared gradient, over two pixels, at which t is a half
EDGE = 3  # pixels, in which Farnebäck's method finds motion even between equal frames
RIDGE = 1e-3  # keeps the fit at no motion where nothing has texture


@kernel
def fit_affine(grey: np.ndarray, flow: np.ndarray, mask: np.ndarray, affine: np.ndarray) -> None:
    """Fill `affine` (2, 3) so that flow ≈ affine @ (x, y, 1) where `mask` is 1. All are padded."""
    height, width = grey.shape
    for axis in range(2):
        affine[axis, 0] = affine[axis, 1] = affine[axis, 2] = 0
    for spread in SPREADS:
        w = wx = wy = wxx = wxy = wyy = wu = wux = wuy = wv = wvx = wvy = splat(0.0)
        for row in range(EDGE, height - EDGE, ROW_STEP):
            for column in range(0, width, LANES):
                u, v = load(flow, 0, row, column), load(flow, 1, row, column)
                x, y = to_float(lane_index() + column), np.float32(row)
                du, dv = u - _field(affine, 0, x, y), v - _field(affine, 1, x, y)
                outlying = 1 + (du * du + dv * dv) * (1 / spread**2)
                energy = _gradient_energy(grey, row, column)
                weight = energy / ((energy + FLAT) * outlying * outlying)
                weight = where(
                    (load(mask, row, column) > 0) & (x >= EDGE) & (x < width - EDGE), weight, 0.0
                )
                x, y = x - width / 2, y - np.float32(height / 2)
                w, wx, wy = w + weight, wx + weight * x, wy + weight * y
                wxx, wxy, wyy = wxx + weight * x * x, wxy + weight * x * y, wyy + weight * y * y
                wu, wux, wuy = wu + weight * u, wux + weight * u * x, wuy + weight * u * y
                wv, wvx, wvy = wv + weight * v, wvx + weight * v * x, wvy + weight * v * y
        mass = total(w) + RIDGE
        mean_x, mean_y = total(wx) / mass, total(wy) / mass
        xx = total(wxx) / mass - mean_x * mean_x + 1
        yy = total(wyy) / mass - mean_y * mean_y + 1
        xy = total(wxy) / mass - mean_x * mean_y
        for axis, (wf, wfx, wfy) in enumerate(((wu, wux, wuy), (wv, wvx, wvy))):
            mean = total(wf) / mass
            fx, fy = total(wfx) / mass - mean * mean_x, total(wfy) / mass - mean * mean_y
            a = (yy * fx - xy * fy) / (xx * yy - xy * xy)
            b = (xx * fy - xy * fx) / (xx * yy - xy * xy)
            affine[axis, 0], affine[axis, 1] = a, b
            affine[axis, 2] = mean - a * (mean_x + width / 2) - b * (mean_y + height / 2)


@kernel
def subtract(flow: np.ndarray, affine: np.ndarray, gain: float) -> None:
    """Replace a padded flow by gain · (flow - affine @ (x, y, 1)), and its EDGE by 0."""
    _, height, width = flow.shape
    for row in range(height):
        row_gain = gain if EDGE <= row < height - EDGE else 0.0
        for column in range(0, width, LANES):
            x, y = to_float(lane_index() + column), np.float32(row)
            for axis in range(2):
                own = row_gain * (load(flow, axis, row, column) - _field(affine, axis, x, y))
                store(flow, axis, row, column, where((x >= EDGE) & (x < width - EDGE), own, 0.0))


@inline
def _field(affine: np.ndarray, axis: int, x: Lanes, y: float) -> Lanes:
    return affine[axis, 0] * x + (affine[axis, 1] * y + affine[axis, 2])


@inline
def _gradient_energy(grey: np.ndarray, y: int, x: int) -> Lanes:
    across = to_float(load(grey, y, x + 1) - load(grey, y, x - 1))
    down = to_float(load(grey, y + 1, x) - load(grey, y - 1, x))
    return across * across + down * down
