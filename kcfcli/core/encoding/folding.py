"""An augmented vector, from the statistics under a mixture of mirrored pairs of Gaussians.

For each pair, let g be [Σ q z, Σ q (z² - 1) / √2] of the clip under its first Gaussian, and g′ that
of the clip's mirror image, which is the clip's own under the second with the odd signs turned. The
even half of the vector holds g + g′, and is blind to left and right. The odd half holds g - g′.

In each half the signed square root is taken, and each pair's values are scaled to unit length, so
that a repeated pattern counts once (Arandjelović and Zisserman's intra-normalisation). Then the
descriptor's are. The mixture's weights are left out, since this cancels them.
"""

import functools
import math

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.encoding.codebook import Vocabulary
from kcfcli.core.encoding.settings import Grid
from kcfcli.core.lanes import LANES, load, splat, sqrt, store, total, where

SLIGHT = 0.01  # A pair with less than about this share of one row stays short of unit length.


def even_and_odd(sums: np.ndarray, vocabulary: Vocabulary, pyramid: tuple[Grid, ...]) -> np.ndarray:
    """(2, cells, K D) from one descriptor's `Statistics.sums`."""
    (components, size), cells = vocabulary.mixture.means.shape, len(sums)
    halves = np.empty((2, cells, components * size + LANES), np.float32)  # Stores may overrun.
    sums = np.ascontiguousarray(sums, np.float32)
    gradients = np.empty((components // 2, sums.shape[2] - LANES), np.float32)
    _fold(sums, _mirrored_cells(pyramid), *vocabulary.folding_tables, size, gradients, halves)
    return halves[..., :-LANES]


@functools.cache
def _mirrored_cells(pyramid: tuple[Grid, ...]) -> np.ndarray:
    """(cells,) the cell that a left-right mirror puts in each one's place."""
    twins: list[int] = []
    for grid in pyramid:
        cells = len(twins) + np.arange(math.prod(grid)).reshape(-1, grid[0])
        twins += cells[:, ::-1].ravel().tolist()
    return np.array(twins)


@kernel
def _fold(
    sums: np.ndarray,
    twins: np.ndarray,
    precisions: np.ndarray,
    parity: np.ndarray,
    size: int,
    gradients: np.ndarray,
    halves: np.ndarray,
) -> None:
    pairs = len(gradients)
    for cell in range(len(sums)):
        for half, sign in enumerate((1.0, -1.0)):
            squared_length = 1e-30
            for k in range(pairs):
                own, mirrored = sums[cell, k], sums[twins[cell], pairs + k]
                length = _join(own, mirrored, sign, precisions[k], parity, gradients[k])
                scale = 1 / (length + SLIGHT * 2 * size)
                for i in range(0, gradients.shape[1], LANES):
                    store(gradients, k, i, scale * load(gradients, k, i))
                squared_length += scale * length
            _store_roots(gradients, size, 1 / squared_length, halves[half, cell])


@inline
def _join(
    own: np.ndarray,
    mirrored: np.ndarray,
    sign: float,
    precision: np.ndarray,
    parity: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Fill in g ± g′, padded with zeros, and return the sum of its sizes."""
    padded, sizes = len(parity), splat(0.0)
    mass = own[2 * padded] + np.float32(sign) * mirrored[2 * padded]
    for i in range(0, padded, LANES):
        scale = load(precision, i)  # 1 / deviation
        u = (load(own, i) + sign * load(parity, i) * load(mirrored, i)) * scale
        squares = load(own, padded + i) + sign * load(mirrored, padded + i)
        v = where(scale > 0, (squares * scale * scale - mass) * 0.5**0.5, 0.0)
        store(gradient, i, u)
        store(gradient, padded + i, v)
        sizes += abs(u) + abs(v)
    return total(sizes)


@inline
def _store_roots(gradients: np.ndarray, size: int, scale: float, out: np.ndarray) -> None:
    """Store the signed roots without their padding, which each next store overwrites."""
    padded = gradients.shape[1] // 2
    for k in range(len(gradients)):
        for moment in range(2):
            for i in range(0, size, LANES):
                value = scale * load(gradients, k, moment * padded + i)
                root = sqrt(abs(value))
                store(out, (2 * k + moment) * size + i, where(value < 0, -root, root))
