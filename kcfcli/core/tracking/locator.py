"""Find the target within one window, by the correlation filter and the colour histograms."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kcfcli.core.tracking.descriptor import CHANNELS, Descriptor, centre
from kcfcli.core.tracking.fhog import CELL
from kcfcli.core.tracking.fourier import Transform, hann, lags, product
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.patches import Pixels, Window, as_planes, planes
from kcfcli.core.tracking.peaks import find_peak
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.regression import Regression

GRID = 46  # cells across the window; with FHOG's ring, three loads
SPAN = 4.5  # target sizes across the window
SMALLEST_WINDOW = 64  # frame pixels
COLOUR_WEIGHT = 0.33
CONTRAST_WEIGHT = 0.0
CONTRAST_STRENGTH = 0.3
MOST_PEAKS = 4
COLOUR_RATE = 0.04
NEARNESS = 0.5
FIRST_STEPS, STEPS, REFIT_EVERY = 25, 3, 2


class Sighting(NamedTuple):
    """A place, and how strongly the filter and the colours there speak for the target."""

    x: float
    y: float
    strength: float


Skip = Callable[[Sighting], bool]


class Locator:
    """The target's look against its surroundings. The target always fills the same cells."""

    def __init__(self, pixels: Pixels, pose: Pose) -> None:
        cells_a_pixel = GRID / max(SPAN * math.sqrt(pose.w * pose.h), SMALLEST_WINDOW)
        self._size = height, width = tuple(
            clamp(side * cells_a_pixel, 2, GRID / 2) for side in (pose.h, pose.w)
        )
        self._describe = Descriptor(GRID, GRID)
        self._tapered = Transform((GRID, GRID), tapered=True)
        self._plain = Transform((GRID, GRID))
        self._spectra = self._tapered.spectra(CHANNELS)
        self._filter = Regression(CHANNELS, GRID, height, width)
        self.histograms = Histograms(height, width)
        self._likelihood = planes(GRID, GRID)
        self._inner = BoxMeans(height, width)
        self._outer = BoxMeans(2 * height, 2 * width)
        self._near = (1 - NEARNESS + NEARNESS * np.outer(hann(GRID), hann(GRID))).astype(np.float32)
        self._whole = np.outer(*(abs(lags(GRID)) <= (GRID - side) / 2 for side in self._size))
        self._samples = 0
        self._look(pixels, self._window(pose), self._tapered)
        self._offset = 0.0, 0.0
        self._filter.add(self._spectra, 1.0)
        self._filter.refit(FIRST_STEPS)
        self.histograms.learn(self._describe.patch, GRID // 2, GRID // 2, 1.0)

    def reach(self, pose: Pose) -> tuple[float, float]:
        """Return the width and height in pixels of the region that one `scan` covers."""
        height, width = self._size
        return pose.w * (GRID / width - 1), pose.h * (GRID / height - 1)

    def find(self, pixels: Pixels, pose: Pose, skip: Skip) -> Sighting:
        """Return the best place near a pose, nearer ones being preferred."""
        return self._search(pixels, pose, self._tapered, self._near, skip)

    def scan(self, pixels: Pixels, pose: Pose, skip: Skip) -> Sighting:
        """Return the best place within `reach` of a pose, all being equally likely."""
        return self._search(pixels, pose, self._plain, self._whole, skip)

    def learn(self, rate: float) -> None:
        """Learn the look of the place that `find` last returned."""
        x, y = self._offset
        self._tapered.shift(self._spectra, -y, -x)
        self._filter.add(self._spectra, rate)
        self._samples += 1
        if self._samples % REFIT_EVERY == 0:
            self._filter.refit(STEPS)
        self.histograms.learn(self._describe.patch, GRID // 2 + y, GRID // 2 + x, COLOUR_RATE)

    def _window(self, pose: Pose) -> Window:
        """Return the window that has the pose in the middle of the cell at position 0."""
        height, width = self._size
        window = Window(pose.x, pose.y, pose.w / width / CELL, pose.h / height / CELL, pose.angle)
        return Window(*window.point(-CELL / 2, -CELL / 2), *window[2:])

    def _look(self, pixels: Pixels, window: Window, transform: Transform) -> None:
        features = self._describe(pixels, [window])
        centre(features, GRID)
        transform.forward(features, self._spectra)

    def _search(
        self, pixels: Pixels, pose: Pose, transform: Transform, prior: np.ndarray, skip: Skip
    ) -> Sighting:
        window = self._window(pose)
        self._look(pixels, window, transform)
        response = self._filter.respond(self._spectra)
        likelihood = self.histograms.by_cell(self._describe.patch, self._likelihood)
        inside, around = self._inner(likelihood), self._outer(likelihood)
        contrast = 4 / 3 * (inside - around)
        merit = (response + COLOUR_WEIGHT * inside + CONTRAST_WEIGHT * contrast) * prior
        for _ in range(MOST_PEAKS):
            peak = find_peak(merit)
            self._offset = peak.x, peak.y
            cell = row, column = tuple(
                min(round(i) + GRID // 2, GRID - 1) for i in (peak.y, peak.x)
            )
            strength = response.item(cell) + CONTRAST_STRENGTH * contrast.item(cell)
            sighting = Sighting(
                *window.point((peak.x + 0.5) * CELL, (peak.y + 0.5) * CELL), strength
            )
            if not skip(sighting):
                return sighting
            down, across = (math.ceil(side / 2) for side in self._size)
            merit[
                max(row - down, 0) : row + down + 1, max(column - across, 0) : column + across + 1
            ] = 0
        return Sighting(pose.x, pose.y, 0.0)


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
