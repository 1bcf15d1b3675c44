"""Find the target within one window, by the correlation filter, its colours and the foreground."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, load, maximum, store
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.delay import Delay
from kcfcli.core.tracking.descriptor import CHANNELS, Descriptor, centre
from kcfcli.core.tracking.fhog import CELL
from kcfcli.core.tracking.fourier import Transform, correlate, energy, lags, product
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.patches import Window, as_planes, planes
from kcfcli.core.tracking.peaks import find_peak
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.regression import Regression
from kcfcli.core.tracking.scene import Scene

GRID = 30  # cells across the window; with FHOG's ring, two loads
MIDDLE = GRID // 2
SPAN = 3.7  # sizes across the window of a square target
ELONGATION = 0.4  # share of a side's excess over the target's size that the window gets too
SMALLEST_WINDOW = 56  # frame pixels
WINDOW_TAPER = 0.65  # power of the Hann window; a small filter needs little of it
CHROMA = 0.9  # the weight of hue among the channels

# The share of a cell's features that is dropped if it is background, another target's, or has
# none of the target's colours.
BACKGROUND_MUTING, COVER_MUTING, COLOUR_MUTING = 0.9, 0.85, 0.3

COLOUR_WEIGHT = 0.33  # of the likelihood within the box, in choosing a place
CONTRAST_WEIGHT = 1.0  # of its excess over that of the surroundings, in a place's strength
SURPRISE_WEIGHT = 0.2  # the power of the motion's bell, in choosing a place
MOST_PEAKS = 4

FIRST_STEPS, STEPS = 25, 2  # of conjugate gradients
REFIT_EVERY = 4  # samples


class Sighting(NamedTuple):
    """A place, the filter's response there, and that plus the contrast in colour."""

    x: float
    y: float
    response: float = 0.0
    strength: float = 0.0
    is_foreground: bool = False


class Locator:
    """The target's look against its surroundings. The target always fills the same cells."""

    def __init__(self, scene: Scene, pose: Pose, histograms: Histograms) -> None:
        self._size = height, width = _cells(pose.h, pose.w), _cells(pose.w, pose.h)
        self._histograms = histograms
        self._filter = Regression(CHANNELS, GRID, height, width)
        self._describe = Descriptor(GRID, GRID, CHROMA)
        self._tapered = Transform((GRID, GRID), taper=WINDOW_TAPER)
        self._plain = Transform((GRID, GRID))
        self._spectra, self._likelihood = self._plain.spectra(CHANNELS), planes(GRID, GRID)
        self._layers = planes(2, GRID, GRID)
        self._inner, self._outer = BoxMeans(height, width), BoxMeans(2 * height, 2 * width)
        self._lags = (lags(GRID) ** 2).astype(np.float32)
        self._whole = np.outer(*(abs(lags(GRID)) <= (GRID - side) / 2 for side in self._size))
        self._samples, self._delay, self._product = 0, Delay(self._spectra), self._plain.spectra()
        self._look(scene, pose, (), self._tapered)
        self._filter.add(self._spectra, 1.0)
        self._filter.refit(FIRST_STEPS)

    def reach(self, pose: Pose) -> tuple[float, float]:
        """Return the width and height in pixels of the region that one `scan` covers."""
        height, width = self._size
        return pose.w * (GRID / width - 1), pose.h * (GRID / height - 1)

    def find(
        self, scene: Scene, pose: Pose, others: Sequence[Box], spread: float
    ) -> Iterator[Sighting]:
        """Yield the few best places in order, preferring those within `spread` pixels of a pose."""
        self._look(scene, pose, others, self._tapered)
        down, across = (
            self._lags * (CELL * step / spread / 2) ** 2 for step in self._window[3:1:-1]
        )
        return self._peaks((1 + down[:, None] + across) ** -SURPRISE_WEIGHT)

    def scan(self, scene: Scene, pose: Pose, others: Sequence[Box]) -> Iterator[Sighting]:
        """As `find`, with all places within `reach` being equally likely."""
        self._look(scene, pose, others, self._plain)
        return self._peaks(self._whole)

    def stillness(self, pose: Pose) -> float:
        """Return the cosine between the last window, around a pose, and that of some frames ago."""
        now, earlier, weights = self._spectra, self._delay.earlier, self._plain.weights
        correlate(now, earlier, self._product)
        x, y = self._cells_to(pose)
        self._plain.shift(self._product, -y, -x)
        lengths = math.sqrt(energy(now, weights) * energy(earlier, weights))
        return float((self._product[0, 0] * weights).sum()) / (lengths + 1e-6)

    def learn(self, pose: Pose, rate: float) -> None:
        """Learn from the window of the last `find`, in which the target is at a pose."""
        x, y = self._cells_to(pose)
        self._tapered.shift(self._spectra, -y, -x)
        self._filter.add(self._spectra, rate)
        self._delay.add(self._spectra)
        self._samples += 1
        if self._samples % REFIT_EVERY == 0:
            self._filter.refit(STEPS)

    def _cells_to(self, pose: Pose) -> tuple[float, float]:
        x, y = self._window.offset(pose.x, pose.y)
        return x / CELL - 0.5, y / CELL - 0.5

    def _look(self, scene: Scene, pose: Pose, others: Sequence[Box], transform: Transform) -> None:
        """Describe the window that has a pose in the middle of its cell at position 0."""
        height, width = self._size
        window = Window(pose.x, pose.y, pose.w / width / CELL, pose.h / height / CELL, pose.angle)
        self._window = window = Window(*window.point(-CELL / 2, -CELL / 2), *window[2:])
        features = self._describe(scene.pixels, [window])
        centre(features, GRID)
        self._histograms.by_cell(self._describe.patch, self._likelihood)
        cells = Window(window.x, window.y, window.step_x * CELL, window.step_y * CELL, window.angle)
        scene.layers(cells, others, GRID, self._layers)
        _mute(self._layers, self._likelihood, features)
        transform.forward(features, self._spectra)

    def _peaks(self, prior: np.ndarray) -> Iterator[Sighting]:
        response = self._filter.respond(self._spectra)
        inside, around = self._inner(self._likelihood), self._outer(self._likelihood)
        merit = (response + COLOUR_WEIGHT * inside) * prior
        down, across = (math.ceil(side / 2) for side in self._size)
        for _ in range(MOST_PEAKS):
            peak = find_peak(merit)
            cell = row, column = tuple(min(round(i) + MIDDLE, GRID - 1) for i in (peak.y, peak.x))
            contrast = inside.item(cell) - around.item(cell)
            x, y = self._window.point((peak.x + 0.5) * CELL, (peak.y + 0.5) * CELL)
            at, is_foreground = response.item(cell), self._layers.item(0, *cell) > 0.5
            yield Sighting(x, y, at, at + CONTRAST_WEIGHT * contrast, is_foreground)
            top, left = max(row - down, 0), max(column - across, 0)
            merit[top : row + down + 1, left : column + across + 1] = 0


@kernel
def _mute(layers: np.ndarray, likelihood: np.ndarray, features: np.ndarray) -> None:
    """Weaken the likelihood and the features of the cells that can't be the target's."""
    for y in range(GRID):
        for x in range(0, GRID, LANES):
            gain = (1 - BACKGROUND_MUTING * maximum(-load(layers, 0, y, x), 0)) * (
                1 - COVER_MUTING * load(layers, 1, y, x)
            )
            store(likelihood, y, x, load(likelihood, y, x) * gain)
            gain *= 1 - COLOUR_MUTING * maximum(1 - 2 * load(likelihood, y, x), 0)
            for channel in range(len(features)):
                store(features, channel, y, x, load(features, channel, y, x) * gain)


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
