"""Follow a target's size, proportions and turn, by matching slightly warped views to a template."""

import math
from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, load, splat, store, total
from kcfcli.core.tracking.descriptor import CHANNELS, Descriptor
from kcfcli.core.tracking.fhog import CELL
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.patches import Pixels, Window, planes
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.regression import dot

COLUMNS = LANES - 2  # With its ring of context, each view is one load wide.
ROWS = 12
CONTEXT = 1.5  # target sizes across a view
TAPER = 1.0
SCALE_STEP, SCALE_GAIN = 0.055, 0.7
ASPECT_STEP, ASPECT_GAIN = 0.04, 0.15
TURN_STEP, TURN_GAIN = 0.14, 1.0
S_LIGHT, S_CHROMA = 1.0, 0.5
ASPECT_HOME = 0.0
S_LIKE = 0.0
SPIN = 0.8
ANCHOR = 0.25
UPRIGHT = 0.02
DOUBT, DOUBT_SPAN = 0.0, 0.3


class Match(NamedTuple):
    """The best view's cosine with the running and the first template, and every view's cosine."""

    recent: float
    first: float
    cosines: list[float]
    view: np.ndarray


class Shape:
    """A running template of the target, and the search for the warp that fits it best."""

    def __init__(self, pixels: Pixels, pose: Pose, histograms: Histograms) -> None:
        self._histograms = histograms
        # Changes of log width, log height and angle: none, then each step backward and forward.
        self._steps = [
            (SCALE_STEP, SCALE_STEP, 0),
            (ASPECT_STEP, -ASPECT_STEP, 0),
            (0, 0, TURN_STEP),
        ]
        self._warps = [(0, 0, 0)] + [
            tuple(sign * value for value in step) for step in self._steps for sign in (-1, 1)
        ]
        self._describe = Descriptor(ROWS, COLUMNS, len(self._warps), (S_LIGHT, S_CHROMA), 1)
        self._aspect = pose.w / pose.h
        down, across = (np.linspace(-1, 1, 2 * n + 1)[1::2] for n in (ROWS, COLUMNS))
        self._taper = planes(ROWS, COLUMNS)
        self._taper[:, :COLUMNS] = np.exp(-TAPER * np.add.outer(down**2, across**2))
        self._views = planes(len(self._warps), (CHANNELS + 1) * ROWS, LANES)
        self._spin = 0.0
        self._look(pixels, pose)
        self._first = self._views[0].copy()
        self._template = self._first.copy()

    def match(self, pixels: Pixels, pose: Pose) -> Match:
        """Compare the views around a pose with the templates."""
        self._look(pixels, pose)
        template = self._template + ANCHOR * self._first
        length = math.sqrt(dot(template[None], template[None])) + 1e-6
        cosines = [dot(view[None], template[None]) / length for view in self._views]
        best = self._views[cosines.index(max(cosines))]
        return Match(max(cosines), dot(best[None], self._first[None]), cosines, best)

    def follow(self, pose: Pose, match: Match, rate: float) -> None:
        """Warp the pose that was last matched towards the best fit, and learn that view."""
        middle, *others = match.cosines
        sure = clamp((match.recent - DOUBT) / DOUBT_SPAN, 0, 1)
        scale, aspect, turn = (
            clamp(0.5 * (after - before) / max(2 * middle - before - after, 1e-4), -1, 1)
            for before, after in zip(others[::2], others[1::2], strict=True)
        )
        pose.grow(math.exp(sure * SCALE_GAIN * SCALE_STEP * scale))
        pose.stretch(
            math.exp(sure * ASPECT_GAIN * ASPECT_STEP * aspect)
            * (self._aspect * pose.h / pose.w) ** ASPECT_HOME
        )
        turn = sure * TURN_GAIN * TURN_STEP * turn + SPIN * self._spin
        pose.angle += turn - UPRIGHT * math.sin(pose.angle)
        self._spin += 0.3 * (turn - self._spin)
        self._template += rate * (match.view - self._template)

    def _look(self, pixels: Pixels, pose: Pose) -> None:
        step_x, step_y = CONTEXT * pose.w / COLUMNS / CELL, CONTEXT * pose.h / ROWS / CELL
        angle = pose.angle + SPIN * self._spin
        windows = [
            Window(pose.x, pose.y, step_x * math.exp(w), step_y * math.exp(h), angle + turn)
            for w, h, turn in self._warps
        ]
        mosaic = self._describe(pixels, windows)
        self._histograms.by_cell(self._describe.patch, mosaic[-1])
        mosaic[-1] *= S_LIKE
        _standardise(mosaic, self._taper, self._views)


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
                store(view, channel * rows + y, 0, value)
                squares += value * value
        gain = 1 / np.sqrt(total(squares) + 1e-4)
        for row in range(len(view)):
            store(view, row, 0, load(view, row, 0) * gain)
