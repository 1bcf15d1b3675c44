"""Tell the target's pixels from its surroundings by colour (Staple: Bertinetto et al., 2016)."""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, Lanes, gather, lane, splat, store, to_int
from kcfcli.core.tracking.colour import colour_at
from kcfcli.core.tracking.fhog import CELL

LEVELS = 16  # of brightness, and of each of two differences between colours
MUTED = 30  # Half of a difference's levels lie within this, at medium brightness.
PROBES = (1, 3, 0, 2)  # the one pixel read in each row of a cell
SURROUND = 0.75  # width of the ring of background, in target sizes
FIRST_SHARE = 0.2  # of the first frame in the target's histogram


class Histograms:
    """Running colour histograms of a target of `height` x `width` cells and of a ring around it."""

    def __init__(self, height: float, width: float) -> None:
        self._size = height, width
        self._counts = np.zeros((2, LEVELS**3), np.float32)
        self._fresh = np.zeros_like(self._counts)
        self._table = np.zeros(LEVELS**3, np.float32)

    def learn(self, patch: np.ndarray, row: float, column: float, rate: float) -> None:
        """Blend in a patch whose target is centred on the given inner cell; at first, at rate 1."""
        self._fresh.fill(0)
        _count(
            patch,
            row,
            column,
            *self._size,
            SURROUND * sum(self._size) / 2,
            self._fresh,
        )
        self._counts *= 1 - rate
        self._counts += self._fresh * (rate / (self._fresh.sum(axis=1, keepdims=True) + 1e-6))
        target, background = self._counts
        if rate == 1:
            self._first = FIRST_SHARE * target
        target = (1 - FIRST_SHARE) * target + self._first
        np.divide(target, target + background + 1e-4, out=self._table)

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
def _level(difference: Lanes, knee: Lanes) -> Lanes:
    """Grey falls in the middle of a level, so that noise doesn't split it."""
    return to_int((difference / (abs(difference) + knee) + 1) * ((LEVELS - 1) / 2))


@inline
def _bins(blue: Lanes, green: Lanes, red: Lanes) -> Lanes:
    """Return each pixel's bin. Muted colours, being the commonest, have the finest bins."""
    light = (blue + red + 2 * green) * 0.25
    knee = (light + 64) * (MUTED / 192)  # Shade weakens a colour.
    redness, blueness = _level(red - green, knee), _level(blue - 0.5 * (red + green), knee)
    return (to_int(light * (LEVELS / 256)) * LEVELS + redness) * LEVELS + blueness


@inline
def _probe(patch: np.ndarray, row: int, probe: int, x: int) -> Lanes:
    return _bins(*colour_at(patch, (row + 1) * CELL + probe, PROBES[probe], x + 1))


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
                sums += gather(table, _probe(patch, row, probe, x))
            store(out, row, x, sums * (1 / CELL))


@kernel
def _count(
    patch: np.ndarray,
    row: float,
    column: float,
    height: float,
    width: float,
    ring: float,
    counts: np.ndarray,
) -> None:
    """Count the target under a weight that falls to 0 on its ellipse, and the ring evenly."""
    rows, columns = patch.shape[1] // CELL - 2, patch.shape[3] - 2
    top, bottom = int(row - height / 2 - ring), int(row + height / 2 + ring) + 1
    left, right = int(column - width / 2 - ring), int(column + width / 2 + ring) + 1
    for y in range(max(top, 0), min(bottom + 1, rows)):
        down = abs(y - row) / (height / 2 + 0.3)
        for start in range(max(left, 0), min(right + 1, columns), LANES):
            for probe in range(CELL):
                bins = _probe(patch, y, probe, start)
                for x in range(start, min(start + LANES, right + 1, columns)):
                    across = abs(x - column) / (width / 2 + 0.3)
                    if max(down, across) > 1:
                        counts[1, lane(bins, x - start)] += 1
                    else:
                        counts[0, lane(bins, x - start)] += max(1 - down**2 - across**2, 0)
