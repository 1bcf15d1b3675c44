"""Frames that a Python caller already has."""

from collections.abc import Generator, Iterable, Sequence, Sized
from itertools import chain

import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.video.source import Picture, Source, up_to

TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}


class Arrays(Source):
    """Grey, BGR or BGRA uint8 arrays. `count` is needed if they have no length."""

    def __init__(self, frames: Iterable[np.ndarray], count: int | None = None) -> None:
        self._count = len(frames) if isinstance(frames, Sized) else count
        rest = iter(frames)
        first = next(rest, None)
        if first is None:
            raise KcfError("There are no frames; give at least one.")
        self.is_repeatable = isinstance(frames, Sequence | np.ndarray)
        self._frames = frames if self.is_repeatable else chain([first], rest)
        height, width, _ = _as_bgr(first).shape
        super().__init__("the frames", (width, height), rate=None)

    def count(self, end: int | None = None) -> int | None:
        return None if self._count is None else up_to(self._count, end)

    def pictures(self, start: int = 0, end: int | None = None) -> Generator[Picture, None, None]:
        for number, frame in enumerate(self._frames):
            if number == self._count:
                raise KcfError(f"frame_count is {self._count}, but there are more frames.")
            if number >= start:
                yield Picture(number, None, self._fitted(_as_bgr(frame)).view)
            if number == end:
                return
        if self._count not in (None, number + 1):
            self.damage = f"after frame {number}: {self._count} frames were expected"


def _as_bgr(frame: np.ndarray) -> np.ndarray:
    """Return a new array, since a caller may reuse one buffer for all its frames."""
    if isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.size:
        channels = {2: 1, 3: frame.shape[-1]}.get(frame.ndim)
        if channels == 3:
            return frame.copy()
        if channels in TO_BGR:
            return cv2.cvtColor(frame, TO_BGR[channels])
    given = f"{frame.dtype} {frame.shape}" if isinstance(frame, np.ndarray) else type(frame)
    raise KcfError(f"A frame is {given}; give a uint8 array, grey (h, w) or BGR (h, w, 3).")
