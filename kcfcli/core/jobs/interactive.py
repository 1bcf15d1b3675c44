"""Joining a source to the windows of `--select` and `--show`."""

from __future__ import annotations

import gc
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.settings import Frames
from kcfcli.core.jobs.video_job import Steer, no_such_frame
from kcfcli.core.tracking.box import Mark
from kcfcli.core.video.camera import Camera
from kcfcli.core.video.source import DEFAULT_RATE, Picture, Source

if TYPE_CHECKING:
    from kcfcli.core.view.window import Window

NEAR = 30  # frames ahead that are quicker decoded than jumped to
WITHOUT_WINDOW = (
    "Without a window, give the box with --bbox x,y,w,h (on a screenshot, with --start-image),"
    " and check the result with --render out.png or out.mp4."
)


def select_marks(source: Source, span: Frames, first: int) -> list[Mark]:
    """Open the picker on frame `first`, and return its boxes, or none if the user cancels."""
    frames = range(span.start, source.count(span.end) or 1)
    if not frames:
        raise no_such_frame(source, span.start)
    marks = _pick(source, frames, first)
    gc.collect()  # Tk aborts the process if the decoder's thread happens to collect its objects.
    return marks


def _pick(source: Source, frames: range, first: int) -> list[Mark]:
    with _needing_tk():
        from kcfcli.core.view.picker import KEYS, Picker

    with _window("select", source, KEYS) as window, closing(_Browser(source)) as browser:
        return Picker(window, frames, browser.image_at, source.is_live).pick(first)


@contextmanager
def live_view(source: Source, marks: Iterable[Mark], can_add: bool) -> Iterator[Steer]:
    """Give the function by which a job shows its frames. A file plays at its own speed."""
    with _needing_tk():
        from kcfcli.core.view.live import KEYS, LiveView

    period = 0 if source.is_live else 1 / (source.rate or DEFAULT_RATE)
    with _window("show", source, KEYS) as window:
        yield LiveView(window, period, (mark.id for mark in marks), can_add).steer


class _Browser:
    """Frames by number, in any order."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._pictures: Generator[Picture, None, None] | None = None
        self._number = 0

    def image_at(self, number: int) -> np.ndarray:
        if isinstance(self._source, Camera):
            return self._source.snapshot()
        if self._pictures is None or not 0 < number - self._number <= NEAR:
            self.close()
            self._pictures = self._source.pictures(number)
        self._number = number
        for picture in self._pictures:
            if picture.number == number:
                return picture.bgr
        return np.zeros((*self._source.size[::-1], 3), np.uint8)  # lost to damage

    def close(self) -> None:
        if self._pictures is not None:
            self._pictures.close()


@contextmanager
def _needing_tk() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise KcfError(
            "This Python has no Tk; install it (python3-tk on Debian and Ubuntu, python-tk with"
            f" Homebrew). {WITHOUT_WINDOW}"
        ) from error


def _window(purpose: str, source: Source, keys: Iterable[str]) -> Window:
    from tkinter import TclError

    from kcfcli.core.view.window import Window

    try:
        return Window(f"kcf {purpose}: {source.name}", source.size, keys, source.shown_size)
    except TclError as error:
        raise KcfError(f"Can't open a window: {error}. {WITHOUT_WINDOW}") from error
