"""A homography from point matches by RANSAC, then least squares on the inliers.

The method and constants are those of `cv2.findHomography`, which alone would take longer than the
optical flow of a small frame.
"""

import math

import numpy as np

from kcfcli.core.compiled import inline, kernel, subroutine
from kcfcli.core.lanes import LANES, Lanes, lane_index, load, padded, splat, store, total, where

MIN_MATCHES = 51
MIN_INLIERS = 26
TOLERANCE = 1.0  # Pixels.
CONFIDENCE = 0.995
MAX_ROUNDS = 2000
MAX_DRAWS = 20 * MAX_ROUNDS  # Bounds the search when nearly every sample is degenerate.
MAX_STEPS = 10
PARAMETERS = 8

# By rows, the last entry 1.
Homography = tuple[float, ...]


def fit_homography(matches: np.ndarray, side: int) -> np.ndarray:
    """Return the 3×3 map from the first point of each match to the second.

    Args:
        matches: (4, n), the rows x, y, x′, y′.
        side: The frame's longer side.

    Returns:
        The identity if too few matches agree.
    """
    homography = np.eye(3)
    if matches.shape[1] >= MIN_MATCHES:
        scratch = padded((5 + 2 * (PARAMETERS + 1), matches.shape[1]))
        scratch[:4] = matches
        _fit(scratch, side, np.empty((PARAMETERS + 1, PARAMETERS + 1)), homography)
    return homography


@kernel
def _fit(scratch: np.ndarray, side: int, normal: np.ndarray, out: np.ndarray) -> None:
    matches, inliers, jacobian = scratch[:4], scratch[4], scratch[5:]
    # Coordinates of about 1 keep the normal equations well conditioned; a power of two is exact.
    unit = 1.0
    while unit < side:
        unit *= 2
    for row in range(4):
        for i in range(0, matches.shape[1], LANES):
            store(matches, row, i, load(matches, row, i) * (1 / unit))
    h, support = _ransac(matches, TOLERANCE / unit)
    if support < MIN_INLIERS:
        return
    for i in range(0, matches.shape[1], LANES):
        store(inliers, i, _agreement(h, matches, i, TOLERANCE / unit))
    h = _refine(h, matches, inliers, jacobian, normal)
    out[0, 0], out[0, 1], out[0, 2] = h[0], h[1], h[2] * unit
    out[1, 0], out[1, 1], out[1, 2] = h[3], h[4], h[5] * unit
    out[2, 0], out[2, 1] = h[6] / unit, h[7] / unit


@inline
def project(h: Homography, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Return the mapped x and y, and the reciprocal of their denominator."""
    scale = 1 / (h[6] * x + (h[7] * y + 1))
    return (h[0] * x + (h[1] * y + h[2])) * scale, (h[3] * x + (h[4] * y + h[5])) * scale, scale


@inline
def _agreement(h: Homography, matches: np.ndarray, i: int, tolerance: float) -> Lanes:
    """1 for each of the matches from i on that lands within the tolerance, else 0."""
    x, y, _ = project(h, load(matches, 0, i), load(matches, 1, i))
    dx, dy = x - load(matches, 2, i), y - load(matches, 3, i)
    near = (dx * dx + dy * dy <= tolerance * tolerance) & (lane_index() + i < matches.shape[1])
    return where(near, 1.0, 0.0)


@inline
def _ransac(matches: np.ndarray, tolerance: float) -> tuple[Homography, int]:
    """Return the best map through four matches, and how many matches agree with it."""
    count = matches.shape[1]
    best, support = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0), 0
    rounds, needed = 0, float(MAX_ROUNDS)
    for draw in range(MAX_DRAWS):
        if rounds >= needed:
            break
        a, b = _random(4 * draw, count), _random(4 * draw + 1, count)
        c, d = _random(4 * draw + 2, count), _random(4 * draw + 3, count)
        h, usable = _through_four(matches, a, b, c, d)
        if not usable:
            continue
        rounds += 1
        agreeing = splat(0.0)
        for i in range(0, count, LANES):
            agreeing += _agreement(h, matches, i, tolerance)
        if total(agreeing) > support:
            best, support = h, int(total(agreeing))
            share = support / count
            miss = math.log(max(1 - share * share * share * share, 1e-12))
            needed = min(needed, math.log(1 - CONFIDENCE) / min(miss, -1e-12))
    return best, support


@inline
def _random(position: int, count: int) -> int:
    """A fixed sequence of indices below `count` (SplitMix64), so that runs repeat exactly."""
    z = np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(z >> np.uint64(32))) * count >> 32


@inline
def _area(points: np.ndarray, a: int, b: int, c: int) -> float:
    """Twice the signed area of a triangle of points (2, n)."""
    x, y = np.float64(points[0, a]), np.float64(points[1, a])
    return (points[0, b] - x) * (points[1, c] - y) - (points[0, c] - x) * (points[1, b] - y)


@inline
def _through_four(matches: np.ndarray, a: int, b: int, c: int, d: int) -> tuple[Homography, bool]:
    """The map through four matches, unless three are in line or their order turns over.

    For a corner i of the triangle abc, let l_i be the line through the other two. The map is
    Σ w_i·p′_i·l_iᵀ, where w_i makes d's barycentric coordinate the same in both images.
    """
    source, target = matches[:2], matches[2:]
    turn = _area(source, a, b, c) * _area(target, a, b, c)
    h0 = h1 = h2 = h3 = h4 = h5 = h6 = h7 = h8 = 0.0
    usable = True
    for _ in range(3):
        before, after = _area(source, d, b, c), _area(target, d, b, c)
        usable &= before * after * turn > 0
        weight = after / before
        line_x = weight * (np.float64(source[1, b]) - source[1, c])
        line_y = weight * (np.float64(source[0, c]) - source[0, b])
        line_1 = -(line_x * source[0, b] + line_y * source[1, b])
        x, y = target[0, a], target[1, a]
        h0, h1, h2 = h0 + x * line_x, h1 + x * line_y, h2 + x * line_1
        h3, h4, h5 = h3 + y * line_x, h4 + y * line_y, h5 + y * line_1
        h6, h7, h8 = h6 + line_x, h7 + line_y, h8 + line_1
        a, b, c = b, c, a
    return (h0 / h8, h1 / h8, h2 / h8, h3 / h8, h4 / h8, h5 / h8, h6 / h8, h7 / h8), usable


@inline
def _refine(
    h: Homography,
    matches: np.ndarray,
    inliers: np.ndarray,
    jacobian: np.ndarray,
    normal: np.ndarray,
) -> Homography:
    """Gauss-Newton steps on the inliers' reprojection error, for as long as it falls."""
    best, least = h, math.inf
    for _ in range(MAX_STEPS + 1):
        _normal_equations(h, matches, inliers, jacobian, normal)
        error = normal[PARAMETERS, PARAMETERS]
        if not error < least:
            break
        settled = error > 0.9999 * least
        best, least = h, error
        if settled:
            break
        _solve(normal)
        step = normal[:, PARAMETERS]
        h = (
            h[0] + step[0], h[1] + step[1], h[2] + step[2], h[3] + step[3],
            h[4] + step[4], h[5] + step[5], h[6] + step[6], h[7] + step[7],
        )  # fmt: skip
    return best


@inline
def _normal_equations(
    h: Homography,
    matches: np.ndarray,
    inliers: np.ndarray,
    jacobian: np.ndarray,
    normal: np.ndarray,
) -> None:
    """Fill `normal` with [J r]ᵀ[J r], for the derivatives J and residuals r of both axes."""
    size, count = PARAMETERS + 1, matches.shape[1]
    for i in range(0, count, LANES):
        x, y, weight = load(matches, 0, i), load(matches, 1, i), load(inliers, i)
        to_x, to_y, scale = project(h, x, y)
        to_x, to_y = where(weight > 0, to_x, 0.0), where(weight > 0, to_y, 0.0)
        scale = where(weight > 0, scale, 0.0)
        for axis in range(2):
            rows, to = jacobian[axis * size :], to_y if axis else to_x
            store(rows, 3 * axis, i, x * scale)
            store(rows, 3 * axis + 1, i, y * scale)
            store(rows, 3 * axis + 2, i, scale)
            store(rows, 6, i, -x * scale * to)
            store(rows, 7, i, -y * scale * to)
            store(rows, 8, i, weight * (load(matches, 2 + axis, i) - to))
    for row in range(size):
        for column in range(row + 1):
            along_x = along_y = splat(0.0)
            for i in range(0, count, LANES):
                along_x += load(jacobian, row, i) * load(jacobian, column, i)
                along_y += load(jacobian, size + row, i) * load(jacobian, size + column, i)
            normal[row, column] = normal[column, row] = total(along_x + along_y)


@subroutine
def _solve(normal: np.ndarray) -> None:
    """Gauss-Jordan elimination, leaving the step in the last column."""
    for pivot in range(PARAMETERS):
        normal[pivot, pivot] *= 1 + 1e-6  # Damping, in case the inliers are nearly in line.
    for pivot in range(PARAMETERS):
        inverse = 1 / normal[pivot, pivot]
        for column in range(pivot, len(normal)):
            normal[pivot, column] *= inverse
        for row in range(PARAMETERS):
            factor = normal[row, pivot] if row != pivot else 0.0
            for column in range(pivot, len(normal)):
                normal[row, column] -= factor * normal[pivot, column]
