"""Finding when each class occurs: the scores of a sliding window, and the segments they give.

The video is cut into strides of a few frames. A stride's scores are those of the window around it.
Its label is its state on the path, through the classes and "none", that makes the most of

    Σ (logit p - logit threshold) - SEGMENT_COST × (strides in a window) × segments

where the sum is over the strides that have a class, and p is its probability. Viterbi's algorithm
finds that path.
"""

from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kcfcli.core.encoding.classifier import Classifier
from kcfcli.core.encoding.codebook import Codebook
from kcfcli.core.encoding.settings import PerFrameSettings, VectorSettings
from kcfcli.core.encoding.windows import WindowEncoder
from kcfcli.core.trajectories.settings import HEADER

STRIDES = 9  # in a window, or a few more
SEGMENT_COST = 1.0
PAUSE = 0.5  # windows without motion, which part two segments of one class
SURE = 0.15  # of the way from chance to certainty: the default threshold
# The fast preset keeps some rows of mere noise. A row moves if its points' standard deviation is
# this share of the frame's width, which is mean_x / x_pos.
LEAST_SPREAD = 0.0015
VAR_X, VAR_Y, MEAN_X, X_POS = map(HEADER.index, ("var_x", "var_y", "mean_x", "x_pos"))


class Windows(NamedTuple):
    """A video's windows.

    Attributes:
        stride: Window i stands for this many frames, from frame i × stride on.
        strides: How many of those a window covers.
        scores: (windows, classes), with NaN where a window has no rows.
        moving: (frames,) whether something moves in each frame.
    """

    stride: int
    strides: int
    scores: np.ndarray
    moving: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.arange(len(self.scores)) * self.stride

    @property
    def ends(self) -> np.ndarray:
        return np.minimum(self.starts + self.stride, len(self.moving)) - 1


class Segment(NamedTuple):
    """Frames `start` to `end` inclusive, the index of their class, and its mean probability."""

    start: int
    end: int
    label: int
    probability: float


class Scanner:
    """Turns a video's rows, in frame order, into its windows.

    Args:
        window: Its length in frames.
        span: The frames from a row's first point to its last.
    """

    def __init__(
        self,
        codebook: Codebook,
        layout: VectorSettings,
        classifier: Classifier,
        window: int,
        span: int,
    ) -> None:
        self._classifier, self._span = classifier, span
        self._least_spread = LEAST_SPREAD if codebook.settings.is_fast else 0.0
        self._stride = max(window // max(STRIDES, *(spans for _, _, spans in layout.pyramid)), 1)
        self._strides = round(window / self._stride)
        self._scores, self._moved = array("f"), array("i")
        lag = PerFrameSettings().lag(span)
        self._encoder = WindowEncoder(
            codebook, self._strides, self._score, lag, self._stride, layout
        )

    def add(self, rows: np.ndarray) -> None:
        self._encoder.add(rows)
        spread = np.hypot(rows[:, VAR_X], rows[:, VAR_Y])
        moves = spread * rows[:, X_POS] >= self._least_spread * rows[:, MEAN_X]
        self._moved.extend(map(int, set(rows[moves, 0].tolist())))

    def finish(self, frames: int) -> Windows:
        """The windows of a video that had this many frames."""
        self._encoder.finish(frames)
        moving = np.zeros(frames, bool)
        for end in self._moved:
            moving[max(end - self._span, 0) : end + 1] = True
        # The last few frames are too few to end a row of the fast preset.
        if self._moved and frames - 1 - (last := max(self._moved)) < self._span / 2:
            moving[last:] = True
        scores = np.array(self._scores, np.float32).reshape(-1, len(self._classifier.classes))
        return Windows(self._stride, self._strides, scores, moving)

    def _score(self, vector: np.ndarray | None) -> None:
        nothing = [np.nan] * len(self._classifier.classes)
        self._scores.extend(nothing if vector is None else self._classifier.scores(vector))


def default_threshold(classes: int) -> float:
    return 1 / classes + SURE * (1 - 1 / classes)


def find_segments(
    windows: Windows, probabilities: np.ndarray, threshold: float
) -> Iterator[Segment]:
    """Yield the segments in order, given each window's (windows, classes) probabilities."""
    if not len(probabilities):
        return
    none, starts = probabilities.shape[1], windows.starts
    is_live = np.logical_or.reduceat(windows.moving, starts) & ~np.isnan(probabilities[:, 0])
    gains = np.zeros((len(starts), none + 1), np.float32)  # over "none"
    evidence = _logit(probabilities) - _logit(threshold)
    gains[:, :none] = np.where(is_live[:, None], evidence, -SEGMENT_COST / PAUSE)
    path = best_path(gains, np.array([SEGMENT_COST * windows.strides] * none + [0]))
    for run in np.split(np.arange(len(path)), np.flatnonzero(np.diff(path)) + 1):
        label, live = int(path[run[0]]), run[is_live[run]]
        if label != none and len(live):
            start, stop = int(starts[live[0]]), int(starts[live[-1]]) + windows.stride
            first, last = np.flatnonzero(windows.moving[start:stop])[[0, -1]].tolist()
            probability = float(probabilities[live, label].mean())
            if probability >= threshold:
                yield Segment(start + first, start + last, label, probability)


def best_path(gains: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """(steps,) the states that have the greatest sum of (steps, states) gains, less their costs.

    A state's cost is paid whenever it begins:

        best[t, s] = gains[t, s] + max(best[t - 1, s], max(best[t - 1]) - costs[s])
    """
    stays, path = np.empty(gains.shape, bool), np.empty(len(gains), np.intp)
    best = -costs
    for step, gain in enumerate(gains):
        switched = best.max() - costs
        stays[step] = best >= switched
        best = np.maximum(best, switched) + gain
        path[step] = best.argmax()
    for step in range(len(gains) - 1, 0, -1):
        if stays[step, path[step]]:
            path[step - 1] = path[step]
    return path


def _logit(probability: np.ndarray | float) -> np.ndarray:
    share = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.log(share / (1 - share))
