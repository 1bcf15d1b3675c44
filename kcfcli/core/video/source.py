"""What every source of frames provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import pairwise

import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.video.resizing import Size, resized

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4320
DEFAULT_RATE = 25.0  # at which a source with no clock is played


class Picture:
    """One frame, converted to an array only if it is used. Use pictures from one thread.

    Attributes:
        number: The frame's place in the whole video, from 0.
        time: Seconds since frame 0, or None if the source has no clock.
    """

    __slots__ = ("_convert", "_luma", "_pixels", "number", "time")

    def __init__(
        self,
        number: int,
        time: float | None,
        convert: Callable[[], np.ndarray],
        luma: Callable[[], np.ndarray | None] = lambda: None,
    ) -> None:
        self.number, self.time, self._convert, self._luma = number, time, convert, luma
        self._pixels: np.ndarray | None = None

    @property
    def bgr(self) -> np.ndarray:
        """The (h, w, 3) uint8 image, upright. Its rows may be padded. Copy it before drawing."""
        if self._pixels is None:
            self._pixels = self._convert()
        return self._pixels

    @property
    def grey(self) -> np.ndarray:
        """The (h, w) uint8 image. The codec's luma plane would give other trajectories."""
        return cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY)

    @property
    def luma(self) -> np.ndarray:
        """The codec's own (h, w) uint8 plane, upright, or else `grey`. Never write to it.

        It costs no conversion. Its rows may be padded, and it mostly runs from 16 to 235.
        """
        plane = self._luma()
        return self.grey if plane is None else plane


class Source(ABC):
    """A sequence of frames of one size.

    Attributes:
        name: What messages call it.
        size: The width and height of every picture, which are those of the first.
        rate: Frames a second at the start, or None if the source has no clock.
        pixel_aspect: A pixel's width over its height, as a player shows it.
        damage: What was found wrong while reading, or None.
        resized: Whether a frame had to be scaled to the first one's size.
        notes: What else the user should know of how the frames were read.
        is_live: Whether frames come in real time.
        is_repeatable: Whether they can be read any number of times, from any start, alike.
    """

    is_live = False
    is_repeatable = True
    pixel_aspect = Fraction(1)

    def __init__(self, name: str, size: Size, rate: float | None) -> None:
        check_size(name, *size)
        self.name, self.size, self.rate = name, size, rate
        self.damage: str | None = None
        self.resized = False
        self.notes: list[str] = []

    def __str__(self) -> str:
        return self.name

    @property
    def shown_size(self) -> Size:
        """The size in square pixels, which has the shape that a player shows."""
        return max(1, round(self.size[0] * self.pixel_aspect)), self.size[1]

    @abstractmethod
    def count(self, end: int | None = None) -> int | None:
        """Return the number of frames from 0 to `end` inclusive, or None for a live source."""

    @abstractmethod
    def pictures(self, start: int = 0, end: int | None = None) -> Generator[Picture, None, None]:
        """Yield frames `start` to `end` inclusive. Closing the generator frees the source."""

    def skimmed(self, start: int, end: int | None, stride: int) -> Generator[Picture, None, None]:
        """Yield `pictures`, for a caller that needs the pixels of only one in every `stride`."""
        return self.pictures(start, end)

    def browse(
        self, start: int, threads: int, passing: Callable[[Picture], None]
    ) -> Generator[Picture, None, None]:
        """Yield the frames from `start` on as soon as may be, to look at and not to measure.

        Args:
            passing: Given frames that are decoded on the way. It may raise, to give up.
        """
        return self.pictures(start)

    def run_ups(self, end: int) -> np.ndarray:
        """Return for frames 0 to `end` how many others a jump there has to decode."""
        return np.zeros(self.count(end) or 0, int)

    def pictures_at(self, numbers: Sequence[int]) -> Generator[Picture, None, None]:
        """Yield the frames with these rising numbers, jumping a gap where that is quicker."""
        wanted, first = set(numbers), None
        for number, following in pairwise([*numbers, None]):
            assert number is not None
            first = number if first is None else first
            if following is None or self._is_jump_quicker(number, following):
                with closing(self.pictures(first, number)) as pictures:
                    yield from (picture for picture in pictures if picture.number in wanted)
                first = None

    def _is_jump_quicker(self, frame: int, later: int) -> bool:
        """Whether starting again at `later` costs less than reading on to it from `frame`."""
        return later > frame + 1

    def times(self, end: int | None = None) -> np.ndarray | None:
        """Return the times of frames 0 to `end`, or None if they aren't known beforehand."""
        return None

    def count_before(self, seconds: float) -> int:
        """Return the number of frames that are shown before a time."""
        end = round(min(max(seconds, 0) * (self.rate or DEFAULT_RATE), 2**40)) + 1
        while (times := self.times(end)) is not None:
            if len(times) <= end or times[-1] >= seconds:
                return int(np.searchsorted(times, seconds))
            end *= 2
        raise KcfError(f"{self} has no stored times; give -S and -E as frame numbers.")

    def expected_count(self, end: int | None = None) -> int | None:
        """Return a quick guess at `count`, good enough for a progress bar."""
        return self.count(end)

    def _fitted(self, image: np.ndarray) -> np.ndarray:
        self.resized |= image.shape[1::-1] != self.size
        return resized(image, self.size)


def up_to(count: int, end: int | None) -> int:
    """Return how many of `count` frames are numbered `end` or lower."""
    return count if end is None else min(count, end + 1)


class TooLargeError(KcfError):
    """Frames over the limit."""


def check_size(name: str, width: int, height: int) -> None:
    """Refuse frames larger than 8K."""
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise TooLargeError(
            f"{name}: its {width}x{height} frames are over the limit of 8K"
            f" ({MAX_SIDE}x{MAX_PIXELS // MAX_SIDE}); scale the video down first."
        )
