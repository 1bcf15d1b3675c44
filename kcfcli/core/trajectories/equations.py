"""Each pixel's equations for its displacement, after Farnebäck (SCIA 2003).

A pixel has the quadratic xᵀA₁x + b₁ᵀx in the first frame, and its present flow d points at the
quadratic xᵀA₂x + b₂ᵀx in the second. With

    A = (A₁ + A₂) / 2        Δb = (b₁ - b₂) / 2 + A d

the better flow solves A d′ = Δb. Its normal equations are G d′ = h, with G = AᵀA and h = AᵀΔb.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import Lanes, all_lanes, maximum, store
from kcfcli.core.lanes.native import WIDTH, load
from kcfcli.core.trajectories.edges import replicate_margins
from kcfcli.core.trajectories.expansion import A_XX, A_XY, A_YY, B_X, B_Y
from kcfcli.core.trajectories.sampling import (
    Quadratics,
    destination,
    from_corners,
    from_window,
    replace_outside,
    window_centre,
)

TERMS = 5  # G_xx, G_xy, G_yy, h_x and h_y.
EDGE_TRUST = np.array([0.14, 0.14, 0.4472, 0.4472, 0.4472, 1], np.float32)


@register_jitable
def edge_trust(position: Any, size: int) -> Any:
    """The weight of some rows or columns, which is less near the edges."""
    return EDGE_TRUST[np.minimum(position, 5)] * EDGE_TRUST[np.minimum(size - 1 - position, 5)]


@inline
def row_equations(
    first: np.ndarray,
    second: np.ndarray,
    flow: np.ndarray,
    y: int,
    runs: np.ndarray,
    column_trust: np.ndarray,
    to_gather: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` (TERMS, width) for some runs of WIDTH pixels in row y.

    Args:
        runs: The first column of each run, and one spare column at the end.
        to_gather: Room to list the runs that no window holds. They are done again afterwards, as
            the processor would often guess a branch wrong.
    """
    _, height, width = flow.shape
    half_trust, count = np.float32(0.5) * edge_trust(y, height), np.uint64(0)
    ahead = window_centre(flow, y, runs[0])
    for i in range(len(runs) - 1):
        # Each window is found a run early, so that its loads needn't wait for their address.
        x, (column, row), ahead = runs[i], ahead, window_centre(flow, y, runs[i + 1])
        to_gather[count], needs_gather = x, True
        if height > 2:
            dx, dy = load(flow, 0, y, x) - (column - x), load(flow, 1, y, x) - (row - y)
            needs_gather = not all_lanes(maximum(abs(dx), abs(dy)) < 1)
            sampled = from_window(second, column, row, dx, dy)
            if not 0 < column < width - WIDTH:
                sampled = replace_outside(sampled, destination(flow, y, x)[2], first, y, x)
            _store_terms(first, sampled, flow, y, x, half_trust * load(column_trust, x), out)
        count += np.uint64(needs_gather)
    for x in to_gather[:count]:
        to_x, to_y, inside = destination(flow, y, x)
        sampled = replace_outside(from_corners(second, to_x, to_y, inside), inside, first, y, x)
        _store_terms(first, sampled, flow, y, x, half_trust * load(column_trust, x), out)
    for term in range(TERMS):
        replicate_margins(out[term], width)


@inline
def _store_terms(
    first: np.ndarray,
    second: Quadratics,
    flow: np.ndarray,
    y: int,
    x: int,
    half: Lanes,
    out: np.ndarray,
) -> None:
    """A is [[alpha, gamma], [gamma, beta]]. `half` is ½ times the pixels' trust."""
    u, v = load(flow, 0, y, x), load(flow, 1, y, x)
    alpha = half * (load(first, A_XX, y, x) + second[A_XX])
    beta = half * (load(first, A_YY, y, x) + second[A_YY])
    gamma = 0.5 * half * (load(first, A_XY, y, x) + second[A_XY])
    delta_x = half * (load(first, B_X, y, x) - second[B_X]) + alpha * u + gamma * v
    delta_y = half * (load(first, B_Y, y, x) - second[B_Y]) + gamma * u + beta * v
    store(out, 0, x, alpha * alpha + gamma * gamma)
    store(out, 1, x, gamma * (alpha + beta))
    store(out, 2, x, beta * beta + gamma * gamma)
    store(out, 3, x, alpha * delta_x + gamma * delta_y)
    store(out, 4, x, gamma * delta_x + beta * delta_y)
