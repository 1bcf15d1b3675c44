"""Find the target within one window, by the correlation filter and the colour histograms."""

import math
from typing import NamedTuple

import numpy as np

from kcfcli.core.tracking.descriptor import CHANNELS, Descriptor, centre
from kcfcli.core.tracking.fhog import CELL
from kcfcli.core.tracking.fourier import Transform, hann, lags
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.patches import Pixels, Window, planes
from kcfcli.core.tracking.peaks import find_peak
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.regression import Regression

GRID = 46  # cells across the window; with FHOG's ring, three loads
SPAN = 4.5  # target sizes across the window
SMALLEST_WINDOW = 64  # frame pixels
COLOUR_WEIGHT = 0.25
COLOUR_BY_CONTRAST = 0.0
COLOUR_RATE = 0.04
NEARNESS = 0.5
FIRST_STEPS, STEPS, REFIT_EVERY = 25, 3, 2


class Sighting(NamedTuple):
    """The best place in a window, with the filter's response and the colour contrast there."""

    x: float
    y: float
    response: float
    contrast: float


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
        self._inner = _box_means(height), _box_means(width)
        self._outer = _box_means(2 * height), _box_means(2 * width)
        self._near = (1 - NEARNESS + NEARNESS * np.outer(hann(GRID), hann(GRID))).astype(np.float32)
        self._whole = np.outer(*(abs(lags(GRID)) <= (GRID - side) / 2 for side in self._size))
        self._samples = 0
        self.usual_contrast = 0.0
        self._look(pixels, self._window(pose), self._tapered)
        self._offset = 0.0, 0.0
        self._filter.add(self._spectra, 1.0)
        self._filter.refit(FIRST_STEPS)
        self.histograms.learn(self._describe.patch, GRID // 2, GRID // 2, 1.0)

    def reach(self, pose: Pose) -> tuple[float, float]:
        """Return the width and height in pixels of the region that one `scan` covers."""
        height, width = self._size
        return pose.w * (GRID / width - 1), pose.h * (GRID / height - 1)

    def find(self, pixels: Pixels, pose: Pose) -> Sighting:
        """Return the best place near a pose, nearer ones being preferred."""
        return self._search(pixels, pose, self._tapered, self._near)

    def scan(self, pixels: Pixels, pose: Pose) -> Sighting:
        """Return the best place within `reach` of a pose, all being equally likely."""
        return self._search(pixels, pose, self._plain, self._whole)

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
        self, pixels: Pixels, pose: Pose, transform: Transform, prior: np.ndarray
    ) -> Sighting:
        window = self._window(pose)
        self._look(pixels, window, transform)
        response = self._filter.respond(self._spectra)
        likelihood = self.histograms.likelihood(self._describe.patch, self._likelihood)[:, :GRID]
        colour = self._inner[0] @ likelihood @ self._inner[1]
        weight = COLOUR_WEIGHT + COLOUR_BY_CONTRAST * self.usual_contrast
        peak = find_peak((response + weight / (1 - weight) * colour) * prior)
        self._offset = peak.x, peak.y
        row, column = (min(round(offset) + GRID // 2, GRID - 1) for offset in (peak.y, peak.x))
        around = self._outer[0][row] @ likelihood @ self._outer[1][column]
        return Sighting(
            *window.point((peak.x + 0.5) * CELL, (peak.y + 0.5) * CELL),
            response=response.item(row, column),
            contrast=4 / 3 * (colour.item(row, column) - float(around)),
        )


def _box_means(side: float) -> np.ndarray:
    """Return the symmetric matrix that averages over `side` cells."""
    distances = abs(np.subtract.outer(lags(GRID), lags(GRID)))
    return (np.clip(side / 2 + 0.5 - distances, 0, 1) / side).astype(np.float32)
