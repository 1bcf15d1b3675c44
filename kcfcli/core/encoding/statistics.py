"""The sums that both a Fisher vector and a step of EM are made from.

With q the posterior of component k for a point x, and d = x - mean_k, they are Σq, Σqd and Σqd².
Few components have a posterior worth counting, so only the densities are computed for all.
"""

import math

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.encoding.mixture import NEGLIGIBLE, Mixture
from kcfcli.core.encoding.projection import Four, four_rows, store_four
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    highest,
    load,
    lowest_bit,
    mask_bits,
    maximum,
    reinterpret,
    rint,
    splat,
    store,
    to_int,
    total,
)

TILE = 32  # points whose densities stay in the cache together
CARRY = 8192  # points summed in float32 before the sums move to float64
FLOOR = -60.0  # log2 of the least density against the greatest: keeps denormals out


class Statistics:
    """Running sums over points, apart for each of some cells.

    The result depends on the order of the points, but not on how they are split among calls.

    Args:
        least: The smallest posterior that counts.

    Attributes:
        count: The points added.
        log_likelihood: Their sum of log-densities.
    """

    def __init__(self, mixture: Mixture, cells: int = 1, least: float = NEGLIGIBLE) -> None:
        self.mixture, self._least = mixture, least
        self.count, self.log_likelihood = 0, 0.0
        peaks, _, means = mixture.tables
        self._densities = aligned_zeros((TILE, len(peaks)))
        self._recent = aligned_zeros((cells, len(means), 2 * means.shape[1] + LANES))
        self._carried: np.ndarray | float = 0.0

    def add(self, points: np.ndarray, cells: np.ndarray | None = None) -> None:
        """Add points as `lane_padded` lays them out, each to the cells in its row of `cells`."""
        if points.shape[1] != self.mixture.tables[2].shape[1]:
            raise ValueError("The points don't have the mixture's padded length.")
        if cells is None:
            cells = np.zeros((len(points), 1), np.intp)
        while len(points):
            size = min(len(points), CARRY - self.count % CARRY)
            self.log_likelihood += math.log(2) * _accumulate(
                points[:size],
                cells[:size],
                *self.mixture.tables,
                self._least,
                self._densities,
                self._recent,
            )
            points, cells = points[size:], cells[size:]
            self.count += size
            if self.count % CARRY == 0:
                self._carried += self._recent.astype(np.float64)
                self._recent[:] = 0

    @property
    def sums(self) -> np.ndarray:
        """(cells, K, columns) in a form that may be added up, and that `moments` reads."""
        return self._recent + self._carried


def moments(sums: np.ndarray, mixture: Mixture) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Σq (..., K, 1), Σqd (..., K, D) and Σqd² (..., K, D)."""
    size, padded = mixture.means.shape[1], (sums.shape[-1] - LANES) // 2
    return sums[..., -1:], sums[..., :size], sums[..., padded : padded + size]


@inline
def _less_square(density: Lanes, x: float, slope: Lanes, offset: Lanes) -> Lanes:
    distance = x * slope + offset
    return density - distance * distance


@inline
def _log_densities(rows: tuple[np.ndarray, ...], peak: Lanes, lines: np.ndarray) -> Four:
    """log2 densities of four points under one block of components."""
    a = b = c = d = peak
    for i in range(len(lines)):
        slope, offset = load(lines, i, 0, 0), load(lines, i, 1, 0)
        a = _less_square(a, rows[0][i], slope, offset)
        b = _less_square(b, rows[1][i], slope, offset)
        c = _less_square(c, rows[2][i], slope, offset)
        d = _less_square(d, rows[3][i], slope, offset)
    return a, b, c, d


@inline
def _exp2(power: Lanes) -> Lanes:
    """2**power, within 3e-6 of the value, by Taylor's series about the nearest whole power."""
    whole = rint(power)
    x = (power - whole) * math.log(2)
    series = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    return reinterpret(reinterpret(series) + (to_int(whole) << 23))


@inline
def _exponentiate(densities: np.ndarray) -> tuple[float, float]:
    """Turn log2 densities into ratios to the greatest; return its log2 and the ratios' sum."""
    greatest = load(densities, 0)
    for k in range(LANES, len(densities), LANES):
        greatest = maximum(greatest, load(densities, k))
    top, sums = highest(greatest), splat(0.0)
    for k in range(0, len(densities), LANES):
        ratios = _exp2(maximum(load(densities, k) - top, FLOOR))
        store(densities, k, ratios)
        sums += ratios
    return top, total(sums)


@inline
def _add_point(point: np.ndarray, posterior: float, mean: np.ndarray, sums: np.ndarray) -> None:
    size = len(point)
    for i in range(0, size, LANES):
        difference = load(point, i) - load(mean, i)
        weighted = posterior * difference
        store(sums, i, load(sums, i) + weighted)
        store(sums, size + i, load(sums, size + i) + weighted * difference)
    store(sums, 2 * size, load(sums, 2 * size) + posterior)


@inline
def _add_to_likely(
    point: np.ndarray,
    ratios: np.ndarray,
    ratio_sum: float,
    least: float,
    means: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add a point to the sums of each component whose posterior isn't negligible."""
    scale, least_ratio = np.float32(1) / ratio_sum, least * ratio_sum
    for first in range(0, len(ratios), 64):
        likely = 0
        for k in range(first, min(first + 64, len(ratios)), LANES):
            likely |= mask_bits(load(ratios, k) >= least_ratio) << (k - first)
        while likely:
            index = np.uint64(first + lowest_bit(likely))
            likely &= likely - 1
            if index < np.uint64(len(means)):  # only a point that overflows can favour the padding
                _add_point(point, ratios[index] * scale, means[index], sums[index])


@kernel
def _accumulate(
    points: np.ndarray,
    cells: np.ndarray,
    peaks: np.ndarray,
    lines: np.ndarray,
    means: np.ndarray,
    least: float,
    densities: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Add the points to `sums`, and return their log2 likelihood."""
    likelihood = 0.0
    for start in range(0, len(points), TILE):
        count = min(TILE, len(points) - start)
        for block in range(len(lines)):
            peak = load(peaks, block * LANES)
            for r in range(0, count, 4):
                four = _log_densities(four_rows(points, start + r), peak, lines[block])
                store_four(densities, r, block * LANES, four)
        for r in range(count):
            top, ratio_sum = _exponentiate(densities[r])
            likelihood += top + math.log2(ratio_sum)
            for level in range(cells.shape[1]):
                cell = cells[start + r, level]
                _add_to_likely(points[start + r], densities[r], ratio_sum, least, means, sums[cell])
    return likelihood
