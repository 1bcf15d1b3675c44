"""Which packet each frame of a video comes from, and when it is shown."""

import threading
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from kcfcli.core.video.index import UNKNOWN


@dataclass
class Clock:
    """Turns the frames' timestamps into ticks since frame 0, which never go back.

    Attributes:
        step: The ticks that a frame lasts if the next has no timestamp, or one from another clock.
        longest_back, longest_gap: A jump beyond these is a join of two recordings.
    """

    step: float
    longest_back: float
    longest_gap: float
    now: float | None = field(default=None, init=False)
    _stamp: float | None = field(default=None, init=False)

    def advance(self, stamp: int | None) -> float:
        """Return the time of the next frame."""
        gap = self.step
        if stamp is None or stamp == UNKNOWN:
            self._stamp = None if self._stamp is None else self._stamp + gap
        elif self._stamp is None or not (
            -self.longest_back <= stamp - self._stamp <= self.longest_gap
        ):
            self._stamp = stamp
        else:
            gap = max(stamp - self._stamp, 0)
            self._stamp += gap
        self.now = 0 if self.now is None else self.now + gap
        return self.now


class Timeline:
    """The frames from 0 on, as far as they are known. Any thread may add to it.

    Timestamps predict it, and decoding extends and corrects it. It is what lets a later reading
    start in the middle and give the same numbers and times.

    Attributes:
        places: The place of each frame's packet.
        ticks: Each frame's time.
    """

    def __init__(self) -> None:
        self.places, self.ticks = array("q"), array("d")
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.places)

    def record(self, number: int, place: int, ticks: float) -> float:
        """Note a decoded frame, and return its time, which is `ticks` unless it had one."""
        with self._lock:
            if number < len(self) and self.places[number] == place:
                return self.ticks[number]
            if number <= len(self):
                del self.places[number:], self.ticks[number:]
                self.places.append(place)
                self.ticks.append(ticks)
            return ticks

    def predict(self, places: np.ndarray, ticks: Iterable[float]) -> None:
        """Add the frames that timestamps promise, unless decoding has shown them to be wrong."""
        with self._lock:
            known = len(self)
            if known < len(places) and places[:known].tolist() == self.places.tolist():
                self.places.extend(places[known:].tolist())
                self.ticks.extend(list(ticks)[known:])

    def end_at(self, count: int) -> int | None:
        """Note that decoding ended after `count` frames, and return it if all of them are known."""
        with self._lock:
            del self.places[count:], self.ticks[count:]
            return count if len(self) == count else None
