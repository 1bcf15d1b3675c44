"""Frames in any order, fetched on a thread of their own, for someone who is looking at them."""

import threading
from collections.abc import Generator
from contextlib import suppress
from typing import Self

import numpy as np

from kcfcli.core.video.file import VideoFile
from kcfcli.core.video.previews import Previews
from kcfcli.core.video.source import Picture, Source

CACHED_PIXELS = 80_000_000  # They take 4.5 bytes each once they have been shown.
FEWEST_CACHED, MOST_CACHED = 8, 128  # frames
NEAR = 30  # frames ahead that are quicker decoded than jumped to


class Browser:
    """Keeps the frames around the one last asked for. Use it in a `with` block.

    Attributes:
        glimpse: What can be shown sooner: a small copy of that frame, or the key frame before it.
    """

    def __init__(self, source: Source, frames: range, threads: int) -> None:
        self.glimpse: Picture | None = None
        self.previews = Previews(source, frames, self.wait)
        self._source, self._frames, self._threads = source, frames, threads
        fitting = CACHED_PIXELS // (source.size[0] * source.size[1])
        self._capacity = min(max(fitting, FEWEST_CACHED), MOST_CACHED)
        # Video decodes only forward from a key frame, so going back takes it in chunks.
        is_video = isinstance(source, VideoFile)
        self._chunk = self._capacity // 2 * is_video
        self._reach = max(NEAR, self._chunk) * is_video
        self._cache: dict[int, Picture] = {}
        self._wanted: int | None = None
        self._direction = 1
        self._reading: Generator[Picture, None, None] | None = None
        self._position = 0  # of the frame that the reading gives next
        self._is_closed = False
        self._error: Exception | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self.previews.__enter__()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        self._thread.join()
        self.previews.__exit__()

    def get(self, number: int) -> Picture | None:
        """Return a frame if it is at hand. If not, it is fetched in place of any earlier wish."""
        with self._changed:
            if self._error:
                raise self._error
            if number != self._wanted:
                is_step_back = self._wanted is not None and 0 < self._wanted - number <= NEAR
                self._wanted, self._direction = number, -1 if is_step_back else 1
                self.glimpse = None if number in self._cache else self.previews.get(number)
                self._changed.notify_all()
            return self._cache.get(number)

    def wait(self) -> None:
        """Wait until the frame last asked for is at hand."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or not self._is_awaited)

    @property
    def _is_awaited(self) -> bool:
        return self._wanted is not None and self._wanted not in self._cache

    def _close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _work(self) -> None:
        try:
            while (number := self._next_needed()) is not None:
                with suppress(_Abandoned):
                    self._advance(number)
        except Exception as error:
            self._error = error
        finally:
            self._stop_reading()
            self._close()

    def _next_needed(self) -> int | None:
        """Wait until the frame wanted, or one of the next few on its way, is missing."""
        with self._changed:
            while not self._is_closed:
                for step in range(0 if self._wanted is None else 1 + self._capacity // 8):
                    number = (self._wanted or 0) + step * self._direction
                    if number in self._frames and number not in self._cache:
                        return number
                self._changed.wait()
            return None

    def _advance(self, needed: int) -> None:
        """Read one frame on the way to the one needed."""
        if self._reading is None or not self._leads_to(needed):
            self._stop_reading()
            self._position = max(needed - self._chunk * (self._direction < 0), 0)
            self._reading = self._source.browse(self._position, self._threads, self._pass)
        reading, self._reading = self._reading, None  # An abandoned one is at its end.
        picture = next(reading, None) or self._blank(needed)
        self._reading, self._position = reading, picture.number + 1
        with self._changed:
            self._cache[picture.number], wanted = picture, self._wanted or 0
            if len(self._cache) > self._capacity:
                del self._cache[max(self._cache, key=lambda number: abs(number - wanted))]
            self._changed.notify_all()

    def _leads_to(self, number: int) -> bool:
        return 0 <= number - self._position <= self._reach

    def _pass(self, picture: Picture) -> None:
        with self._changed:
            if self._is_closed or (self._is_awaited and not self._leads_to(self._wanted or 0)):
                raise _Abandoned
            # One is enough: drawing more would take time from the decoder.
            self.glimpse = self.glimpse or (picture if self._direction > 0 else None)

    def _blank(self, number: int) -> Picture:
        """Stand in for a frame that is lost to damage."""
        return Picture(number, None, np.zeros((*self._source.size[::-1], 3), np.uint8).view)

    def _stop_reading(self) -> None:
        if self._reading is not None:
            self._reading.close()
        self._reading = None


class _Abandoned(Exception):
    """The frame that a jump leads to is no longer wanted."""
