"""Moving through a video in a window: seeking, stepping and playing."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Protocol

from kcfcli.core.tracking.box import Result
from kcfcli.core.video.source import Picture
from kcfcli.core.view.window import Window

MOVING = ("Space: play.", "\u2190 \u2192: one frame (ten with Shift).")
POLL = 0.005  # seconds


class Pictures(Protocol):
    """Frames by number, as a `Browser` gives them."""

    glimpse: Picture | None

    def get(self, number: int) -> Picture | None:
        """Return a frame if it is at hand, and else begin to fetch it."""


class Player:
    """Never waits for a frame, so the window stays alive.

    Args:
        period: Seconds from one frame to the next.

    Attributes:
        number: The frame that the user has asked for.
        picture: The one on the screen, which may still be another.
    """

    def __init__(self, window: Window, pictures: Pictures, frames: range, period: float) -> None:
        self.frames, self.number, self.is_playing = frames, frames[0], False
        self.picture: Picture | None = None
        self._window, self._pictures, self._period = window, pictures, period
        self._results: Mapping[str, Result] = {}
        self._due, self._is_exact = 0.0, False
        for key, step in ("Left", -1), ("Right", 1), ("Shift-Left", -10), ("Shift-Right", 10):
            window.bind(partial(self._step, step), key)
        window.bind(lambda: self.seek(frames[0]), "Home")
        window.bind(lambda: self.seek(frames[-1]), "End")
        window.bind(self.toggle, "space")

    @property
    def has_arrived(self) -> bool:
        """Whether the frame asked for is on the screen, at its full size."""
        return self._is_exact and self.picture is not None and self.picture.number == self.number

    @property
    def place(self) -> str:
        """The frame and its time, in words."""
        place = f"Frame {self.number} of 0\u2013{self.frames[-1]}"
        if self.picture and self.picture.time is not None and self.has_arrived:
            minutes, seconds = divmod(round(self.picture.time, 2), 60)
            place += f", at {minutes:.0f}:{seconds:05.2f}"
        return place + ("." if self.has_arrived else ", seeking\u2026")

    def seek(self, number: int) -> None:
        """Pause, and go to a frame or the nearest that there is."""
        self.number, self.is_playing = min(max(number, self.frames[0]), self.frames[-1]), False

    def toggle(self) -> None:
        """Play or pause."""
        self.is_playing, self._due = not self.is_playing, time.perf_counter() + self._period

    def run_once(self) -> None:
        """Wait a moment, act on the user's events, and go on to the next frame if it is due."""
        time.sleep(POLL)
        self._window.handle_events()
        now = time.perf_counter()
        if self._window.is_dragging or self.number == self.frames[-1]:
            self.is_playing = False
        if self.is_playing and self.has_arrived and now >= self._due:
            self.number, self._due = self.number + 1, max(self._due + self._period, now)

    def show(self, results: Mapping[str, Result]) -> None:
        """Show frame `number` with these targets. Until it comes, another is dim and has none."""
        exact = self._pictures.get(self.number)
        picture = exact or self._pictures.glimpse
        if picture and (picture is not self.picture or results != self._results):
            self.picture, self._results, self._is_exact = picture, results, picture is exact
            if picture.number == self.number:
                self._window.show(picture.bgr, results)
            else:
                self._window.show(picture.bgr >> 1, {})

    def _step(self, frames: int) -> None:
        self.seek(self.number + frames)
