"""Which frames go to the extractor, and at what size."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.settings import Sampling, Span
from kcfcli.core.tracking.box import Box
from kcfcli.core.video.resizing import fitted_size
from kcfcli.core.video.source import Source


class Sampler:
    """`Sampling` worked out for one source.

    Attributes:
        size: The width and height of the frames that the extractor sees.
        scale: That size over the source's, as x and y.
    """

    def __init__(self, source: Source, span: Span, sampling: Sampling) -> None:
        side = sampling.max_side or max(source.size)
        self.size = fitted_size(source.size, (side, side))
        self.scale = np.divide(self.size, source.size)
        self._start = span.start
        share = Fraction(1)
        if sampling.fps is not None:
            if source.rate is None:
                raise KcfError(f"{source.name} has no frame rate for --fps to lower; drop --fps.")
            share = Fraction(min(1, sampling.fps / source.rate)).limit_denominator(1_000_000)
        self._kept, self._of = share.numerator, share.denominator

    def keeps(self, number: int) -> bool:
        """Whether a frame of the source is the first in its period of the lower rate."""
        index = number - self._start
        return self.count(index + 1) > self.count(index)

    def count(self, frames: int) -> int:
        """Return how many of the span's first `frames` frames are kept."""
        return (frames - 1) * self._kept // self._of + 1 if frames else 0

    def corners(self, boxes: Sequence[Box]) -> np.ndarray:
        """Return boxes of the source as (n, 4) left, top, right, bottom for the extractor."""
        values = np.array(boxes, float).reshape(-1, 2, 2)
        return (values.cumsum(axis=1) * self.scale - 0.5).reshape(-1, 4)

    def source_points(self, points: np.ndarray) -> np.ndarray:
        """Return the extractor's (..., 2) points in the coordinates of the source's boxes."""
        return (points + 0.5) / self.scale
