"""Frames from a camera, always the newest."""

import threading
import time
from collections.abc import Generator
from typing import Self

import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.video.source import Picture, Source

PATIENCE = 10.0  # seconds without a frame before the camera counts as gone


class Camera(Source):
    """A camera, held until its `with` block ends.

    A thread reads every frame, so that none waits in the driver's queue. Frames that come while
    the reader is busy are dropped; the rest are numbered without gaps and carry their true time.
    """

    is_live = True
    is_repeatable = False

    def __init__(self, index: int) -> None:
        self._device = cv2.VideoCapture(index)
        is_read, image = self._device.read()
        if not is_read:
            self._device.release()
            raise KcfError(
                f"Camera {index} gives no picture. Check that it is connected, allowed and not in"
                " use, try another number, or record a video and give the file."
            )
        rate = self._device.get(cv2.CAP_PROP_FPS)
        super().__init__(f"camera {index}", image.shape[1::-1], rate if rate > 0 else None)
        self._newest = self._taken = (time.monotonic(), image)
        self._is_running = True
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_running = False
        self._reader.join(PATIENCE)

    def count(self, end: int | None = None) -> None:
        return None

    def snapshot(self) -> np.ndarray:
        """Return the newest frame. The last one taken so becomes frame 0."""
        self._taken = self._newest
        return self._fitted(self._taken[1])

    def pictures(self, start: int = 0, end: int | None = None) -> Generator[Picture, None, None]:
        origin, number = self._taken[0], 0
        while True:
            if number >= start:
                yield Picture(number, self._taken[0] - origin, self._fitted(self._taken[1]).view)
            if number == end:
                return
            if not self._take_next():
                self.damage = f"after frame {number}: it stopped giving pictures"
                return
            number += 1

    def _take_next(self) -> bool:
        last = self._taken
        with self._changed:
            self._changed.wait_for(
                lambda: self._newest is not last or not self._is_running, PATIENCE
            )
            self._taken = self._newest
        return self._taken is not last

    def _read(self) -> None:
        while self._is_running:
            is_read, image = self._device.read()
            with self._changed:
                if is_read:
                    self._newest = (time.monotonic(), image)
                else:
                    self._is_running = False
                self._changed.notify()
        self._device.release()
