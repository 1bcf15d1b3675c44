"""Find the target within one window, by the correlation filter and the colour histograms."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kcfcli.core.tracking.descriptor import CHANNELS, Descriptor, centre
from kcfcli.core.tracking.fhog import CELL
from kcfcli.core.tracking.fourier import Transform, lags, product
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.patches import Pixels, Window, as_planes, planes
from kcfcli.core.tracking.peaks import find_peak
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.regression import Regression

GRID = 30  # cells across the window; with FHOG's ring, two loads
SPAN = 3.8  # target sizes across the window
SMALLEST_WINDOW = 56  # frame pixels
COLOUR_WEIGHT = 0.45
CONTRAST_WEIGHT = 0.0
CONTRAST_STRENGTH = 0.3
MOST_PEAKS = 4
WINDOW_TAPER = 0.6
SQUARE = 0.6
LIKE = 0.0
RECENTRE = 99
LIGHT, CHROMA = 1.0, 0.7
NEAR_WIDTH = 9.0
COLOUR_SURE = 0.0
COLOUR_RATE = 0.03
NEARNESS = 0.5
FIRST_STEPS, STEPS, REFIT_EVERY = 25, 3, 4


class Sighting(NamedTuple):
    """A place, and how strongly the filter and the colours there speak for the target."""

    x: float
    y: float
    strength: float


Skip = Callable[[Sighting], bool]


class Locator:
    """The target's look against its surroundings. The target always fills the same cells."""

    def __init__(self, pixels: Pixels, pose: Pose) -> None:
        size = math.sqrt(pose.w * pose.h)
        self._size = height, width = tuple(
            clamp(
                side * GRID / max(SPAN * size + (1 - SQUARE) * (side - size), SMALLEST_WINDOW),
                2,
                GRID / 2,
            )
            for side in (pose.h, pose.w)
        )
        self._describe = Descriptor(GRID, GRID, 1, (LIGHT, CHROMA), 1)
        self._tapered = Transform((GRID, GRID), taper=WINDOW_TAPER)
        self._plain = Transform((GRID, GRID))
        self._spectra = self._tapered.spectra(CHANNELS + 1)
        self._filter = Regression(CHANNELS + 1, GRID, height, width)
        self.histograms = Histograms(height, width)
        self._likelihood = planes(GRID, GRID)
        self._inner = BoxMeans(height, width)
        self._outer = BoxMeans(2 * height, 2 * width)
        self._near = (
            1
            - NEARNESS
            + NEARNESS * np.exp(-np.add.outer(lags(GRID) ** 2, lags(GRID) ** 2) / 2 / NEAR_WIDTH**2)
        ).astype(np.float32)
        self._whole = np.outer(*(abs(lags(GRID)) <= (GRID - side) / 2 for side in self._size))
        self._samples = 0
        self._describe(pixels, [self._window(pose)])
        self.histograms.learn(self._describe.patch, GRID // 2, GRID // 2, 1.0)
        self._look(pixels, self._window(pose), self._tapered)
        self._filter.add(self._spectra, 1.0)
        self._filter.refit(FIRST_STEPS)

    def reach(self, pose: Pose) -> tuple[float, float]:
        """Return the width and height in pixels of the region that one `scan` covers."""
        height, width = self._size
        return pose.w * (GRID / width - 1), pose.h * (GRID / height - 1)

    def find(self, pixels: Pixels, pose: Pose, skip: Skip) -> Sighting:
        """Return the best place near a pose, nearer ones being preferred."""
        sighting = self._search(pixels, pose, self._tapered, self._near, skip)
        if math.hypot(*self._offset) > RECENTRE:
            return self._search(
                pixels, pose.at(sighting.x, sighting.y), self._tapered, self._near, skip
            )
        return sighting

    def scan(self, pixels: Pixels, pose: Pose, skip: Skip) -> Sighting:
        """Return the best place within `reach` of a pose, all being equally likely."""
        return self._search(pixels, pose, self._plain, self._whole, skip)

    def learn(self, pose: Pose, rate: float, trust: float) -> None:
        """Learn the look of the place that `find` last returned."""
        x, y = (offset / CELL - 0.5 for offset in self._seen.offset(pose.x, pose.y))
        self._tapered.shift(self._spectra, -y, -x)
        self._filter.add(self._spectra, rate)
        self._samples += 1
        if self._samples % REFIT_EVERY == 0:
            self._filter.refit(STEPS)
        self.histograms.learn(
            self._describe.patch, GRID // 2 + y, GRID // 2 + x, trust * COLOUR_RATE
        )

    def _window(self, pose: Pose) -> Window:
        """Return the window that has the pose in the middle of the cell at position 0."""
        height, width = self._size
        window = Window(pose.x, pose.y, pose.w / width / CELL, pose.h / height / CELL, pose.angle)
        return Window(*window.point(-CELL / 2, -CELL / 2), *window[2:])

    def _look(self, pixels: Pixels, window: Window, transform: Transform) -> None:
        features = self._describe(pixels, [window])
        self._seen = window
        self.histograms.by_cell(self._describe.patch, self._likelihood)
        np.multiply(self._likelihood, LIKE, out=features[-1])
        centre(features, GRID)
        transform.forward(features, self._spectra)

    def _search(
        self, pixels: Pixels, pose: Pose, transform: Transform, prior: np.ndarray, skip: Skip
    ) -> Sighting:
        window = self._window(pose)
        self._look(pixels, window, transform)
        response = self._filter.respond(self._spectra)
        likelihood = self._likelihood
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
