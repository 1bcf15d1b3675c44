"""Find the target within one window, by the correlation filter and the colour histograms."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kcfcli.core.tracking.delay import Delay
from kcfcli.core.tracking.descriptor import CHANNELS, Descriptor, centre
from kcfcli.core.tracking.fhog import CELL
from kcfcli.core.tracking.fourier import Transform, correlate, energy, lags, product
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.patches import Pixels, Window, as_planes, planes
from kcfcli.core.tracking.peaks import find_peak
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.regression import Regression

GRID = 30  # cells across the window; with FHOG's ring, two loads
MIDDLE = GRID // 2
SPAN = 3.7  # sizes across the window of a square target
ELONGATION = 0.4  # share of a side's excess over the target's size that the window gets too
SMALLEST_WINDOW = 56  # frame pixels
WINDOW_TAPER = 0.65  # power of the Hann window; a small filter needs little of it
CHROMA = 0.9  # the weight of hue among the channels

COLOUR_WEIGHT = 0.45  # of the likelihood within the box, in choosing a place
CONTRAST_WEIGHT = 1.0  # of its excess over that of the surroundings, in a place's strength
COLOUR_RATE = 0.05
NEARNESS, NEAR_SIGMA = 0.6, 9  # the share of merit that distance takes away; its scale in cells
MOST_PEAKS = 4

FIRST_STEPS, STEPS = 25, 2  # of conjugate gradients
REFIT_EVERY = 4  # samples


class Sighting(NamedTuple):
    """A place, and how strongly the filter and the colours there speak for the target."""

    x: float
    y: float
    strength: float


class Locator:
    """The target's look against its surroundings. The target always fills the same cells."""

    def __init__(self, pixels: Pixels, pose: Pose) -> None:
        self._size = height, width = _cells(pose.h, pose.w), _cells(pose.w, pose.h)
        self.histograms = Histograms(height, width)
        self._filter = Regression(CHANNELS, GRID, height, width)
        self._describe = Descriptor(GRID, GRID, CHROMA)
        self._tapered = Transform((GRID, GRID), taper=WINDOW_TAPER)
        self._plain = Transform((GRID, GRID))
        self._spectra, self._likelihood = self._plain.spectra(CHANNELS), planes(GRID, GRID)
        self._inner, self._outer = BoxMeans(height, width), BoxMeans(2 * height, 2 * width)
        bell = np.exp(-0.5 * (lags(GRID) / NEAR_SIGMA) ** 2, dtype=np.float32)
        self._near = 1 - NEARNESS + NEARNESS * np.outer(bell, bell)
        self._whole = np.outer(*(abs(lags(GRID)) <= (GRID - side) / 2 for side in self._size))
        self._samples, self._delay, self._product = 0, Delay(self._spectra), self._plain.spectra()
        self._look(pixels, pose, self._tapered)
        self.histograms.learn(self._describe.patch, MIDDLE, MIDDLE, 1.0)
        self._filter.add(self._spectra, 1.0)
        self._filter.refit(FIRST_STEPS)

    def reach(self, pose: Pose) -> tuple[float, float]:
        """Return the width and height in pixels of the region that one `scan` covers."""
        height, width = self._size
        return pose.w * (GRID / width - 1), pose.h * (GRID / height - 1)

    def find(self, pixels: Pixels, pose: Pose) -> Iterator[Sighting]:
        """Yield the few best places around a pose, in order, nearer ones being preferred."""
        return self._search(pixels, pose, self._tapered, self._near)

    def scan(self, pixels: Pixels, pose: Pose) -> Iterator[Sighting]:
        """As `find`, with all places within `reach` being equally likely."""
        return self._search(pixels, pose, self._plain, self._whole)

    def stillness(self, pose: Pose) -> float:
        """Return the cosine between the last window, around a pose, and that of some frames ago."""
        now, earlier, weights = self._spectra, self._delay.earlier, self._plain.weights
        correlate(now, earlier, self._product)
        x, y = self._cells_to(pose)
        self._plain.shift(self._product, -y, -x)
        lengths = math.sqrt(energy(now, weights) * energy(earlier, weights))
        return float((self._product[0, 0] * weights).sum()) / (lengths + 1e-6)

    def learn(self, pose: Pose, rate: float, trust: float) -> None:
        """Learn from the window of the last `find`, in which the target is at a pose."""
        x, y = self._cells_to(pose)
        self._tapered.shift(self._spectra, -y, -x)
        self._filter.add(self._spectra, rate)
        self._delay.add(self._spectra)
        self._samples += 1
        if self._samples % REFIT_EVERY == 0:
            self._filter.refit(STEPS)
        self.histograms.learn(self._describe.patch, MIDDLE + y, MIDDLE + x, trust * COLOUR_RATE)

    def _cells_to(self, pose: Pose) -> tuple[float, float]:
        x, y = self._window.offset(pose.x, pose.y)
        return x / CELL - 0.5, y / CELL - 0.5

    def _look(self, pixels: Pixels, pose: Pose, transform: Transform) -> None:
        """Describe the window that has a pose in the middle of its cell at position 0."""
        height, width = self._size
        window = Window(pose.x, pose.y, pose.w / width / CELL, pose.h / height / CELL, pose.angle)
        self._window = Window(*window.point(-CELL / 2, -CELL / 2), *window[2:])
        features = self._describe(pixels, [self._window])
        centre(features, GRID)
        transform.forward(features, self._spectra)

    def _search(
        self, pixels: Pixels, pose: Pose, transform: Transform, prior: np.ndarray
    ) -> Iterator[Sighting]:
        self._look(pixels, pose, transform)
        response = self._filter.respond(self._spectra)
        likelihood = self.histograms.by_cell(self._describe.patch, self._likelihood)
        inside, around = self._inner(likelihood), self._outer(likelihood)
        merit = (response + COLOUR_WEIGHT * inside) * prior
        down, across = (math.ceil(side / 2) for side in self._size)
        for _ in range(MOST_PEAKS):
            peak = find_peak(merit)
            cell = row, column = tuple(min(round(i) + MIDDLE, GRID - 1) for i in (peak.y, peak.x))
            contrast = inside.item(cell) - around.item(cell)
            x, y = self._window.point((peak.x + 0.5) * CELL, (peak.y + 0.5) * CELL)
            yield Sighting(x, y, response.item(cell) + CONTRAST_WEIGHT * contrast)
            top, left = max(row - down, 0), max(column - across, 0)
            merit[top : row + down + 1, left : column + across + 1] = 0


def _cells(side: float, other_side: float) -> float:
    """Return how many of the window's cells one side of the target is to fill."""
    size = math.sqrt(side * other_side)
    span = max(SPAN * size + ELONGATION * (side - size), SMALLEST_WINDOW)
    return clamp(GRID * side / span, 2, GRID / 2)


class BoxMeans:
    """Averages a plane over a box of `height` x `width` cells around each cell."""

    def __init__(self, height: float, width: float) -> None:
        distances = abs(np.subtract.outer(lags(GRID), lags(GRID)))
        self._down, self._across = (
            as_planes(np.clip(side / 2 + 0.5 - distances, 0, 1) / side) for side in (height, width)
        )
        self._columns, self._means = planes(2, GRID, GRID)

    def __call__(self, plane: np.ndarray) -> np.ndarray:
        product(self._down, plane, self._columns)
        product(self._columns, self._across, self._means)
        return self._means[:, :GRID]
