"""A close look at the pixels in and around one box: their colours, foreground and outline."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, load, maximum, minimum, splat, store, total
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.outline import HALF, SIZE, Outline
from kcfcli.core.tracking.patches import Sampler, Window, as_planes, planes
from kcfcli.core.tracking.scene import Scene
from kcfcli.core.tracking.signature import signature

# Edges are sought in a running mean of the patches, where a passing background is blurred.
MEAN_RATE = 0.15

_RADII = abs(np.arange(SIZE) + 0.5 - SIZE / 2) / HALF
# The target's weight falls to 0 on the box's ellipse. Its surroundings begin just outside the box.
REGIONS = as_planes(
    np.stack(
        [
            np.maximum(1 - np.add.outer(_RADII**2, _RADII**2), 0),
            np.maximum.outer(_RADII, _RADII) > 1.1,
        ]
    )
)


class Sight(NamedTuple):
    """What a box holds.

    Attributes:
        colour: How much more its pixels look like the target's than those around it do.
        foreground: Its mean, from -1 to 1.
        signature: Its colours in stripes.
        odds: Of each place for each of the object's sides.
    """

    colour: float
    foreground: float
    signature: np.ndarray
    odds: np.ndarray


class Closeup:
    """Examines boxes, and learns the target's colours from the last one examined."""

    def __init__(self, scene: Scene, box: Box) -> None:
        self.histograms = Histograms()
        self._sampler, self._outline = Sampler(SIZE, SIZE, 1), Outline()
        self._layers, self._weights = planes(2, 2, SIZE, SIZE)
        self._mean, self._mixed = planes(2, 3, SIZE, 1, SIZE)
        self.examine(scene, box, (), is_new=True)
        self.learn(1.0)

    def examine(self, scene: Scene, box: Box, others: Sequence[Box], is_new: bool) -> Sight:
        """Look at a box, less what others cover. A new box didn't hold the target before."""
        window = Window(*box.centre, box.w / (2 * HALF), box.h / (2 * HALF))
        patch = self._sampler(scene.pixels, [window])
        scene.layers(window, others, SIZE, self._layers)
        likelihood = self.histograms.by_pixel(patch)
        colour, foreground = _weigh(REGIONS, self._layers, likelihood, self._weights)
        _mix(self._mean, patch, 1.0 if is_new else MEAN_RATE, self._mixed)
        odds = self._outline(self._mixed, likelihood, self._layers[0])
        return Sight(colour, foreground, signature(patch, self._weights[0]), odds)

    def learn(self, rate: float) -> None:
        """Take the last box examined for the target."""
        self.histograms.learn(self._sampler.patch, self._weights, rate)
        self._mean, self._mixed = self._mixed, self._mean


@kernel
def _mix(mean: np.ndarray, patch: np.ndarray, rate: float, out: np.ndarray) -> None:
    for colour in range(3):
        for y in range(SIZE):
            for x in range(0, SIZE, LANES):
                old = load(mean, colour, y, 0, x)
                store(out, colour, y, 0, x, old + rate * (load(patch, colour, y, 0, x) - old))


@kernel
def _weigh(
    regions: np.ndarray, layers: np.ndarray, likelihood: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Store the regions less what is covered or, in the target's, background. Return two means."""
    inside = around = foreground = area = ring = splat(0.0)
    for y in range(SIZE):
        for x in range(0, SIZE, LANES):
            target, surroundings = load(regions, 0, y, x), load(regions, 1, y, x)
            moving, free = load(layers, 0, y, x), maximum(1 - load(layers, 1, y, x), 0.05)
            store(weights, 0, y, x, target * free * (1 + 0.9 * minimum(moving, 0)))
            store(weights, 1, y, x, surroundings)
            inside += target * load(likelihood, y, x)
            around += surroundings * load(likelihood, y, x)
            foreground += target * moving
            area, ring = area + target, ring + surroundings
    return total(inside) / total(area) - total(around) / total(ring), total(foreground) / total(
        area
    )
