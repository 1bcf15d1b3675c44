"""Which frames go to the extractor, and at what size."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.settings import Frames, Sampling
from kcfcli.core.tracking.box import Box
from kcfcli.core.trajectories.settings import FAST_RATE
from kcfcli.core.video.resizing import fitted_size
from kcfcli.core.video.source import DEFAULT_RATE, Source

FASTEST = 1e9  # frames a second; any higher --fps keeps no more


class Sampler:
    """`Sampling` worked out for one source.

    Attributes:
        start: The first frame of the span.
        size: The width and height of the frames that the extractor sees.
        scale: That size over the source's, as x and y.
        stride: Only one in this many frames is kept.
    """

    def __init__(
        self, source: Source, span: Frames, sampling: Sampling, is_fast: bool = False
    ) -> None:
        side = sampling.max_side or max(source.size)
        self.size = fitted_size(source.size, (side, side))
        self.scale = np.divide(self.size, source.size)
        self.start = span.start
        self.stride = max(round((source.rate or DEFAULT_RATE) / FAST_RATE), 1) if is_fast else 1
        self._kept: np.ndarray | None = None  # for each frame of the span
        if sampling.fps is not None:
            times = source.times(span.end)
            if times is None or source.rate is None:
                raise KcfError(f"{source.name} has no frame rate for --fps to lower; drop --fps.")
            periods = _periods(times[span.start :], source.rate, sampling.fps)
            self._kept = np.diff(periods, prepend=-1) > 0

    def keeps(self, number: int) -> bool:
        """Whether a frame of the source is the first in its period of the lower rate."""
        index = number - self.start
        if self._kept is None:
            return index % self.stride == 0
        return bool(self._kept[index : index + 1].any())

    def count(self, frames: int) -> int:
        """Return how many of the span's first `frames` frames are kept."""
        return -(-frames // self.stride) if self._kept is None else int(self._kept[:frames].sum())

    def frames_in(self, steps: int) -> int:
        """Return how many of the source's frames go by in some steps between kept frames."""
        if self._kept is None or not self._kept.any():
            return steps * self.stride
        return round(steps / self._kept.mean())

    def corners(self, boxes: Sequence[Box]) -> np.ndarray:
        """Return boxes of the source as (n, 4) left, top, right, bottom for the extractor."""
        values = np.array(boxes, float).reshape(-1, 2, 2)
        return (values.cumsum(axis=1) * self.scale - 0.5).reshape(-1, 4)

    def source_points(self, points: np.ndarray) -> np.ndarray:
        """Return the extractor's (..., 2) points in the coordinates of the source's boxes."""
        return (points + 0.5) / self.scale


def _periods(times: np.ndarray, rate: float, fps: float) -> np.ndarray:
    """Return the period of 1 / `fps` seconds in which each frame falls, counting from the first.

    Timestamps are rounded, and a phone's jitter, so they decide only where the rate really varies.
    """
    numbers, times = np.arange(len(times)), times - times[:1]
    if len(times) < 2 or not times[-1]:
        return numbers
    for steady in (rate, numbers[-1] / times[-1]):
        if np.abs(times * steady - numbers).max() < 0.5:
            share = Fraction(min(1, fps / steady)).limit_denominator(1_000_000)
            return numbers * share.numerator // share.denominator
    slack = min(np.median(np.diff(times)), 1 / fps) / 4
    return np.floor((times + slack) * min(fps, FASTEST))
