"""Farnebäck's optical flow between two expansions, coarse to fine."""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    across,
    any_lane,
    down,
    even_filter,
    floor,
    lane,
    lane_index,
    load,
    maximum,
    minimum,
    padded,
    pick,
    prefetch,
    splat,
    store,
    to_float,
    to_int,
    where,
)
from kcfcli.core.trajectories.edges import replicate_margins
from kcfcli.core.trajectories.expansion import A_XX, A_XY, A_YY, B_X, B_Y, COEFFICIENTS, gaussian
from kcfcli.core.trajectories.median import median_filter
from kcfcli.core.trajectories.pyramid import SCALE_STEP, Levels, Pyramid, level, new_pyramid
from kcfcli.core.trajectories.sampling import add_window, pending_shift, place_window

REFINEMENTS = 2
RADIUS = 5
WINDOW = tuple(gaussian(RADIUS, 1.5)[RADIUS:].tolist())
EDGE_TRUST = np.array([0.14, 0.14, 0.4472, 0.4472, 0.4472], np.float32)

TERMS = 5  # G_xx, G_xy, G_yy, h_x, h_y of the equations G·flow = h.
BAND = 4  # Rows solved together, which share most of the rows that they smooth.
SPAN = BAND + 2 * RADIUS
RING = 16  # Rows of equations kept: a power of two, at least SPAN.


class FlowSolver:
    """Finds the flow between expansions of one size. Not for two threads at once."""

    def __init__(self, levels: Levels) -> None:
        width = levels.shapes[0, 1]
        self._rough = new_pyramid(levels, 2)
        self._equations = padded((RING + BAND, TERMS, width))
        self._trust = padded((len(levels.shapes), width))
        for trust, (_, level_width) in zip(self._trust, levels.shapes, strict=True):
            one_side = np.append(EDGE_TRUST, np.ones(level_width))[:level_width]
            trust[:level_width] = one_side * one_side[::-1]

    def solve(self, previous: Pyramid, current: Pyramid, flow: Pyramid) -> None:
        """Fill the planes u and v of `flow`, in pixels of each level."""
        _solve(previous, current, self._trust, self._equations, self._rough, flow)


@kernel
def _solve(
    previous: Pyramid,
    current: Pyramid,
    trust: np.ndarray,
    scratch: np.ndarray,
    rough: Pyramid,
    flow: Pyramid,
) -> None:
    equations, smoothed = scratch[:RING], scratch[RING:]
    coarsest = len(flow.layout) - 1
    for k in range(coarsest, -1, -1):
        first, second, field = level(previous, k), level(current, k), level(rough, k)
        coarse, gain = level(flow, min(k + 1, coarsest)), SCALE_STEP if k < coarsest else 0.0
        height, width = field.shape[1:]
        for refinement in range(REFINEMENTS):
            # A row's equations are made before its flow is replaced, so this works in place.
            made = 0
            for top in range(0, height, BAND):
                while made < min(top + BAND + RADIUS, height):
                    if refinement == 0:
                        _enlarge_row(coarse, gain, field, made)
                    _equations_row(first, second, field, made, trust[k], equations[made % RING])
                    made += 1
                _smooth_band(equations, top, height, width, smoothed)
                for y in range(top, min(top + BAND, height)):
                    _solve_row(smoothed[y - top], field, y)
        for axis in range(2):
            median_filter(field[axis], level(flow, k)[axis])


@inline
def _enlarge_row(coarse: np.ndarray, gain: float, field: np.ndarray, y: int) -> None:
    """Start a row from the coarser level's flow, resized bilinearly and times `gain`."""
    _, coarse_height, coarse_width = coarse.shape
    _, height, width = field.shape
    if gain == 0:
        for x in range(0, width, LANES):
            store(field, 0, y, x, 0.0)
            store(field, 1, y, x, 0.0)
        return
    source_y = max((y + 0.5) * coarse_height / height - 0.5, 0.0)
    above = int(source_y)
    below, lower = min(above + 1, coarse_height - 1), source_y - above
    for x in range(0, width, LANES):
        source_x = (to_float(lane_index() + x) + 0.5) * (coarse_width / width) - 0.5
        source_x = minimum(maximum(source_x, 0.0), coarse_width - 1)
        left = to_int(source_x)
        start, right = lane(left, 0), source_x - floor(source_x)
        for axis in range(2):
            source = (gain * (1 - lower)) * load(coarse, axis, above, start)
            source += (gain * lower) * load(coarse, axis, below, start)
            near = pick(source, left - start)
            far = pick(source, minimum(left + 1, coarse_width - 1) - start)
            store(field, axis, y, x, near + right * (far - near))


@inline
def _equations_row(
    first: np.ndarray,
    second: np.ndarray,
    field: np.ndarray,
    y: int,
    trust: np.ndarray,
    out: np.ndarray,
) -> None:
    """Compare each pixel's quadratic with the one that the present flow points at."""
    _, height, width = field.shape
    row_trust = _edge_trust(y) * _edge_trust(height - 1 - y)
    for x in range(0, width, LANES):
        u, v = load(field, 0, y, x), load(field, 1, y, x)
        column = to_float(lane_index() + x)
        to_x, to_y = column + u, y + v
        inside = (to_x >= 0) & (to_x < width - 1) & (to_y >= 0) & (to_y < height - 1)
        inside &= column < width

        p_xx, p_yy, p_xy = load(first, A_XX, y, x), load(first, A_YY, y, x), load(first, A_XY, y, x)
        # A pixel that leaves the image meets its own curvature and no slope.
        q_x = q_y = splat(0.0)
        q_xx, q_yy, q_xy = (
            where(inside, 0.0, p_xx),
            where(inside, 0.0, p_yy),
            where(inside, 0.0, p_xy),
        )
        pending, middle = inside, min(x + LANES // 2, width - 1)
        shift_x, shift_y = field[0, y, np.uint64(middle)], field[1, y, np.uint64(middle)]
        while True:
            window, pending = place_window(pending, x, y, u, v, shift_x, shift_y, height, width)
            q_x = add_window(q_x, second[B_X], window)
            q_y = add_window(q_y, second[B_Y], window)
            q_xx = add_window(q_xx, second[A_XX], window)
            q_yy = add_window(q_yy, second[A_YY], window)
            q_xy = add_window(q_xy, second[A_XY], window)
            if not any_lane(pending):
                break
            shift_x, shift_y = pending_shift(pending, u, v)
        for plane in range(COEFFICIENTS):
            prefetch(first, plane, y + 1, x)
            prefetch(second, plane, window[1][2] + 1, x)

        half = load(trust, x) * (0.5 * row_trust)
        alpha, beta, gamma = half * (p_xx + q_xx), half * (p_yy + q_yy), 0.5 * half * (p_xy + q_xy)
        d_x = half * (load(first, B_X, y, x) - q_x) + alpha * u + gamma * v
        d_y = half * (load(first, B_Y, y, x) - q_y) + gamma * u + beta * v
        store(out, 0, x, alpha * alpha + gamma * gamma)
        store(out, 1, x, gamma * (alpha + beta))
        store(out, 2, x, beta * beta + gamma * gamma)
        store(out, 3, x, alpha * d_x + gamma * d_y)
        store(out, 4, x, gamma * d_x + beta * d_y)


@inline
def _edge_trust(distance: int) -> float:
    return EDGE_TRUST[distance] if distance < len(EDGE_TRUST) else 1.0


@inline
def _smooth_band(equations: np.ndarray, top: int, height: int, width: int, out: np.ndarray) -> None:
    """Smooth down the columns for BAND rows, reading each row of equations once."""
    for term in range(TERMS):
        for x in range(0, width, LANES):
            column = down(SPAN, equations, top - RADIUS, height - 1, term, x)
            store(out, 0, term, x, even_filter(WINDOW, column[:-3]))
            store(out, 1, term, x, even_filter(WINDOW, column[1:-2]))
            store(out, 2, term, x, even_filter(WINDOW, column[2:-1]))
            store(out, 3, term, x, even_filter(WINDOW, column[3:]))
        for row in range(BAND):
            replicate_margins(out[row, term], width)


@inline
def _solve_row(terms: np.ndarray, field: np.ndarray, y: int) -> None:
    """Smooth along the row and solve each pixel's two equations."""
    width = field.shape[2]
    for x in range(0, width, LANES):
        g_xx, g_xy, g_yy = _smooth(terms, 0, x), _smooth(terms, 1, x), _smooth(terms, 2, x)
        h_x, h_y = _smooth(terms, 3, x), _smooth(terms, 4, x)
        # Rounding can take the determinant of a straight edge below zero.
        inverse = 1 / (abs(g_xx * g_yy - g_xy * g_xy) + 0.001)
        store(field, 0, y, x, (g_yy * h_x - g_xy * h_y) * inverse)
        store(field, 1, y, x, (g_xx * h_y - g_xy * h_x) * inverse)
    for axis in range(2):
        replicate_margins(field[axis, y], width)


@inline
def _smooth(terms: np.ndarray, term: int, x: int) -> Lanes:
    return even_filter(WINDOW, across(RADIUS, terms, term, x))
