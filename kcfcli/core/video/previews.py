"""Small copies of the frames that are slow to jump to, made while the user works."""

import tempfile
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Self

import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.video.resizing import fitted_size, resized
from kcfcli.core.video.source import Picture, Source

SLOW = 100_000_000  # pixels decoded on the way to a frame; 48 frames of 1080p
SIDE, QUALITY = 640, 60  # of the JPEG images
BUDGET = 500_000_000  # bytes on disk


class Previews:
    """A thread fills a temporary file with them, from the start on. Use it in a `with` block.

    Args:
        give_way: Called before each frame. It may wait for more urgent work.
    """

    def __init__(self, source: Source, frames: range, give_way: Callable[[], object]) -> None:
        self._source, self._frames, self._give_way = source, frames, give_way
        self._places: dict[int, tuple[int, int, float | None]] = {}  # offset, length, time
        self._lock, self._is_closed = threading.Lock(), False
        self.thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile(buffering=0)
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self.thread.join()
        self._file.close()

    def get(self, number: int) -> Picture | None:
        """Return a frame's small copy, if there is one yet."""
        with self._lock:
            if number not in self._places:
                return None
            offset, length, time = self._places[number]
            self._file.seek(offset)
            image = cv2.imdecode(np.frombuffer(self._file.read(length), np.uint8), cv2.IMREAD_COLOR)
        return None if image is None else Picture(number, time, image.view)

    def _work(self) -> None:
        source, offset = self._source, 0
        size = fitted_size(source.size, (SIDE, SIDE))
        # A full disk or a bad frame only leaves seeks slower. Whoever needs the frame reports it.
        with suppress(OSError, KcfError):
            costs = source.run_ups(self._frames[-1]) * source.size[0] * source.size[1]
            slow = [n for n in np.flatnonzero(costs > SLOW).tolist() if n in self._frames]
            with closing(source.pictures_at(slow)) as pictures:
                for picture in pictures:
                    self._give_way()
                    if self._is_closed or offset > BUDGET:
                        return
                    options = cv2.IMWRITE_JPEG_QUALITY, QUALITY
                    data = cv2.imencode(".jpg", resized(picture.bgr, size), options)[1].tobytes()
                    with self._lock:
                        self._file.seek(offset)
                        if self._file.write(data) != len(data):
                            return
                        self._places[picture.number] = offset, len(data), picture.time
                    offset += len(data)
