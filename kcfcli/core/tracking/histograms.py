"""Tell the target's pixels from its surroundings by colour (Staple: Bertinetto et al., 2016)."""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, Lanes, gather, lane, load, splat, store, to_int, total
from kcfcli.core.tracking.colour import colour_at, opponents
from kcfcli.core.tracking.fhog import CELL

LEVELS = 16  # of brightness, and of each of two differences between colours
PROBES = (1, 3, 0, 2)  # the one pixel read in each row of a cell
FIRST_SHARE = 0.2  # of the first frame in the target's histogram


class Histograms:
    """Running colour histograms of a target and of its surroundings."""

    def __init__(self) -> None:
        self._counts = np.zeros((2, LEVELS**3), np.float32)
        self._first, self._table = np.zeros_like(self._counts)

    def learn(self, patch: np.ndarray, weights: np.ndarray, rate: float) -> None:
        """Blend in a patch of one-pixel cells; the first one at rate 1.

        `weights` has two planes: each pixel's share in the target, and in the surroundings.
        """
        _count(patch, weights, rate, self._counts)
        if rate == 1:
            self._first[:] = self._counts[0]
        _tabulate(self._counts, self._first, self._table)

    def by_pixel(self, patch: np.ndarray) -> np.ndarray:
        """Return how much each pixel of a patch of one-pixel cells looks like the target."""
        out = np.empty_like(patch[0, :, 0])
        _look_up_pixels(patch, self._table, out)
        return out

    def by_cell(self, patch: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Fill and return `out` with how much each inner cell looks like the target, 0 to 1."""
        _look_up_cells(patch, self._table, out)
        return out


@inline
def _bins(blue: Lanes, green: Lanes, red: Lanes) -> Lanes:
    """Return each pixel's bin. Grey falls in the middle of one, so that noise doesn't split it."""
    light, redness, blueness = opponents(blue, green, red)
    row = to_int(light * LEVELS) * LEVELS + to_int(redness * (LEVELS - 1))
    return row * LEVELS + to_int(blueness * (LEVELS - 1))


@kernel
def _look_up_pixels(patch: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for y in range(len(out)):
        for x in range(0, out.shape[1], LANES):
            store(out, y, x, gather(table, _bins(*colour_at(patch, y, 0, x))))


@kernel
def _look_up_cells(patch: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        for x in range(0, out.shape[1], LANES):
            sums = splat(0.0)
            for probe in range(CELL):
                colour = colour_at(patch, (row + 1) * CELL + probe, PROBES[probe], x + 1)
                sums += gather(table, _bins(*colour))
            store(out, row, x, sums * (1 / CELL))


@kernel
def _count(patch: np.ndarray, weights: np.ndarray, rate: float, counts: np.ndarray) -> None:
    """`counts += rate (h - counts)`, where h are the two weighted histograms, each of sum 1."""
    for kind in range(2):
        for k in range(0, counts.shape[1], LANES):
            store(counts, kind, k, load(counts, kind, k) * (1 - rate))
    target, around = rate / (_sum(weights[0]) + 1e-6), rate / (_sum(weights[1]) + 1e-6)
    for y in range(weights.shape[1]):
        for start in range(0, weights.shape[2], LANES):
            bins = _bins(*colour_at(patch, y, 0, start))
            for x in range(LANES):
                counts[0, lane(bins, x)] += target * weights[0, y, start + x]
                counts[1, lane(bins, x)] += around * weights[1, y, start + x]


@inline
def _sum(plane: np.ndarray) -> float:
    sums = splat(0.0)
    for y in range(len(plane)):
        for x in range(0, plane.shape[1], LANES):
            sums += load(plane, y, x)
    return total(sums)


@kernel
def _tabulate(counts: np.ndarray, first: np.ndarray, table: np.ndarray) -> None:
    """`table = target / (target + surroundings)`, which is 0 for a colour never seen."""
    for k in range(0, len(table), LANES):
        target = (1 - FIRST_SHARE) * load(counts, 0, k) + FIRST_SHARE * load(first, k)
        store(table, k, target / (target + load(counts, 1, k) + 1e-4))
