"""Follow a target's size and rotation, by matching slightly warped views to a template."""

import math
from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, load, splat, store, total
from kcfcli.core.tracking.delay import Delay
from kcfcli.core.tracking.descriptor import CHANNELS, Descriptor
from kcfcli.core.tracking.fhog import CELL
from kcfcli.core.tracking.fourier import blend, dot
from kcfcli.core.tracking.patches import Pixels, Window, planes
from kcfcli.core.tracking.pose import Pose, clamp, ramp

COLUMNS = LANES - 2  # With its ring of context, each view is one load wide.
ROWS = 12
CONTEXT = 1.6  # target sizes across a view
VIEW_CHROMA = 0.5  # the weight of hue among the channels
FIRST_SHARE = 0.25  # of the first view in the template, where the recent ones have 1

# The warp between views, in logarithms or radians, and the share of the best fit that is taken.
SCALE_STEP, SCALE_GAIN = 0.055, 0.9
TURN_STEP = 0.14
CLEAR_MATCH = 0.3  # Below this cosine the gains fall, since the best fit is mostly chance.
CLEAR_TURN = (0.15, 0.55)  # A turn needs a clearer one, or swinging limbs would pass for it.
SPIN_KEPT, SPIN_RATE = 0.8, 0.3  # share of the recent turning that is expected to go on
UPRIGHT = 0.02  # radians a frame, at most, by which the pose falls back upright

# Changes of log size and angle: none, then each step backward and forward.
WARPS = ((0, 0), (-SCALE_STEP, 0), (SCALE_STEP, 0), (0, -TURN_STEP), (0, TURN_STEP))


class Match(NamedTuple):
    """How the views around a pose compare with the past.

    Attributes:
        recent: The best view's cosine with the template.
        earlier: Its cosine with the view of a few frames ago.
        cosines: Every view's cosine with the template, in the order of WARPS.
        view: The best view, until the next match.
    """

    recent: float
    earlier: float
    cosines: list[float]
    view: np.ndarray


class Shape:
    """A running template of the target, and the search for the warp that fits it best."""

    def __init__(self, pixels: Pixels, pose: Pose) -> None:
        self._describe = Descriptor(ROWS, COLUMNS, VIEW_CHROMA, len(WARPS))
        down, across = (np.linspace(-1, 1, 2 * n + 1)[1::2] for n in (ROWS, COLUMNS))
        self._taper = planes(ROWS, COLUMNS)
        self._taper[:, :COLUMNS] = np.exp(-np.add.outer(down**2, across**2))
        self._views = planes(len(WARPS), CHANNELS, ROWS, LANES)
        self._spin = 0.0
        self._look(pixels, pose)
        self.first = self._views[0].copy()
        self._recent, self._delay = self.first.copy(), Delay(self.first)

    def match(self, pixels: Pixels, pose: Pose) -> Match:
        """Compare the views around a pose with the template."""
        self._look(pixels, pose)
        template = self._recent + FIRST_SHARE * self.first
        length = math.sqrt(dot(template, template)) + 1e-6
        cosines = [dot(view, template) / length for view in self._views]
        best = self._views[cosines.index(max(cosines))]
        return Match(max(cosines), dot(best, self._delay.earlier), cosines, best)

    def follow(self, pose: Pose, match: Match, rate: float, freedom: float) -> None:
        """Warp the pose last matched towards the best fit, its sides as far as they are free."""
        middle, *others = match.cosines
        clarity = ramp(match.recent, 0, CLEAR_MATCH)
        scale, turn = (
            clarity * clamp(0.5 * (after - before) / max(2 * middle - before - after, 1e-4), -1, 1)
            for before, after in zip(others[::2], others[1::2], strict=True)
        )
        pose.grow(math.exp(freedom * SCALE_GAIN * SCALE_STEP * scale))
        turn = TURN_STEP * turn * ramp(match.recent, *CLEAR_TURN) + SPIN_KEPT * self._spin
        pose.angle += turn - UPRIGHT * math.sin(pose.angle)
        self._spin += SPIN_RATE * (turn - self._spin)
        self._delay.add(match.view)
        blend(self._recent, match.view, rate)

    def _look(self, pixels: Pixels, pose: Pose) -> None:
        step_x, step_y = CONTEXT * pose.w / COLUMNS / CELL, CONTEXT * pose.h / ROWS / CELL
        angle = pose.angle + SPIN_KEPT * self._spin
        windows = [
            Window(pose.x, pose.y, step_x * math.exp(size), step_y * math.exp(size), angle + turn)
            for size, turn in WARPS
        ]
        _standardise(self._describe(pixels, windows), self._taper, self._views)


@kernel
def _standardise(mosaic: np.ndarray, taper: np.ndarray, views: np.ndarray) -> None:
    """Copy each view out of the mosaic: less each channel's mean, tapered, and of length 1."""
    channels, rows, _ = mosaic.shape
    for index in range(len(views)):
        view, x, squares = views[index], index * LANES, splat(0.0)
        for channel in range(channels):
            sums = weights = splat(0.0)
            for y in range(rows):
                sums += load(mosaic, channel, y, x) * load(taper, y, 0)
                weights += load(taper, y, 0)
            mean = total(sums) / total(weights)
            for y in range(rows):
                value = (load(mosaic, channel, y, x) - mean) * load(taper, y, 0)
                store(view, channel, y, 0, value)
                squares += value * value
        gain = 1 / np.sqrt(total(squares) + 1e-4)
        for channel in range(channels):
            for y in range(rows):
                store(view, channel, y, 0, load(view, channel, y, 0) * gain)
