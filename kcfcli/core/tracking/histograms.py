"""Tell the target's pixels from its surroundings by colour (Staple: Bertinetto et al., 2016)."""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, Lanes, gather, lane, splat, store, to_int
from kcfcli.core.tracking.colour import colour_at
from kcfcli.core.tracking.fhog import CELL

BIN_KNEE = 30
UNSEEN, PSEUDO, COLOUR_ANCHOR = 0.0, 1e-4, 0.2
LEVELS = 16  # of each of blue, green and red
PROBES = (1, 3, 0, 2)  # the one pixel read in each row of a cell
SURROUND = 0.75  # width of the ring of background, in target sizes


class Histograms:
    """Running colour histograms of a target of `height` x `width` cells and of a ring around it."""

    def __init__(self, height: float, width: float) -> None:
        self._size = height, width
        self._counts = np.zeros((2, LEVELS**3), np.float32)
        self._fresh = np.zeros_like(self._counts)
        self._table = np.zeros(LEVELS**3, np.float32)

    def learn(self, patch: np.ndarray, row: float, column: float, rate: float) -> None:
        """Blend in a patch whose target is centred on the given inner cell."""
        self._fresh.fill(0)
        _count(
            patch,
            row,
            column,
            *self._size,
            SURROUND * sum(self._size) / 2,
            self._fresh,
            float(BIN_KNEE),
        )
        self._counts *= 1 - rate
        self._counts += self._fresh * (rate / (self._fresh.sum(axis=1, keepdims=True) + 1e-6))
        target, background = self._counts
        if rate == 1:
            self._first = target.copy()
        target = target + COLOUR_ANCHOR * (self._first - target)
        np.divide(target + UNSEEN * PSEUDO, target + background + PSEUDO, out=self._table)

    def by_pixel(self, patch: np.ndarray) -> np.ndarray:
        """Return how much each pixel of a patch of one-pixel cells looks like the target."""
        out = np.empty_like(patch[0, :, 0])
        _look_up_pixels(patch, self._table, out, float(BIN_KNEE))
        return out

    def by_cell(self, patch: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Fill and return `out` with how much each inner cell looks like the target, 0 to 1."""
        _look_up_cells(patch, self._table, out, float(BIN_KNEE))
        return out


@inline
def _bins(blue: Lanes, green: Lanes, red: Lanes, knee: float) -> Lanes:
    scale = LEVELS / 256
    light = (blue + red + 2 * green) * 0.25
    u, v = red - green, blue - 0.5 * (red + green)
    soft = knee * (light + 64) * (1 / 192)
    u, v = to_int(7.5 * u / (abs(u) + soft) + 7.5), to_int(7.5 * v / (abs(v) + soft) + 7.5)
    return (to_int(light * scale) * LEVELS + u) * LEVELS + v


@inline
def _probe(patch: np.ndarray, row: int, probe: int, x: int, knee: float) -> Lanes:
    b, g, r = colour_at(patch, (row + 1) * CELL + probe, PROBES[probe], x + 1)
    return _bins(b, g, r, knee)


@kernel
def _look_up_pixels(patch: np.ndarray, table: np.ndarray, out: np.ndarray, knee: float) -> None:
    for y in range(len(out)):
        for x in range(0, out.shape[1], LANES):
            b, g, r = colour_at(patch, y, 0, x)
            store(out, y, x, gather(table, _bins(b, g, r, knee)))


@kernel
def _look_up_cells(patch: np.ndarray, table: np.ndarray, out: np.ndarray, knee: float) -> None:
    for row in range(len(out)):
        for x in range(0, out.shape[1], LANES):
            sums = splat(0.0)
            for probe in range(CELL):
                sums += gather(table, _probe(patch, row, probe, x, knee))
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
    knee: float,
) -> None:
    """Count the target under a weight that falls to 0 on its ellipse, and the ring evenly."""
    rows, columns = patch.shape[1] // CELL - 2, patch.shape[3] - 2
    top, bottom = int(row - height / 2 - ring), int(row + height / 2 + ring) + 1
    left, right = int(column - width / 2 - ring), int(column + width / 2 + ring) + 1
    for y in range(max(top, 0), min(bottom + 1, rows)):
        down = abs(y - row) / (height / 2 + 0.3)
        for start in range(max(left, 0), min(right + 1, columns), LANES):
            for probe in range(CELL):
                bins = _probe(patch, y, probe, start, knee)
                for x in range(start, min(start + LANES, right + 1, columns)):
                    across = abs(x - column) / (width / 2 + 0.3)
                    if max(down, across) > 1:
                        counts[1, lane(bins, x - start)] += 1
                    else:
                        counts[0, lane(bins, x - start)] += max(1 - down**2 - across**2, 0)
