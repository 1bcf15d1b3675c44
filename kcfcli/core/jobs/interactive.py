"""Joining a source to the windows of `--select`, `--show` and `kcf edit`."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.keyframes import KeyframeFile
from kcfcli.core.jobs.replay import Replay
from kcfcli.core.jobs.settings import Frames
from kcfcli.core.jobs.tracking import usable_marks
from kcfcli.core.jobs.video_job import Steer, no_such_frame
from kcfcli.core.threads import usable_cores
from kcfcli.core.tracking.box import Mark
from kcfcli.core.tracking.retracking import Retracker
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.video.browser import Browser
from kcfcli.core.video.camera import Camera
from kcfcli.core.video.source import DEFAULT_RATE, Picture, Source

if TYPE_CHECKING:
    from kcfcli.core.view.window import Window

ENLARGEMENT = 2  # of small frames in the editor, at most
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
        from kcfcli.core.view.player import Pictures, Player

    with ExitStack() as stack:
        window = stack.enter_context(_window("select", source, KEYS))
        pictures: Pictures
        if isinstance(source, Camera):
            pictures = _Viewfinder(source, lambda: window.is_dragging or bool(window.ids))
        else:
            pictures = stack.enter_context(Browser(source, frames, usable_cores()))
        player = Player(window, pictures, frames, _period(source))
        player.seek(first)
        return Picker(window, player, source.is_live).pick()


def edit_marks(
    source: Source,
    file: KeyframeFile,
    imported: Sequence[Mark],
    settings: TrackerSettings,
    threads: int,
) -> None:
    """Open the editor on a file's marks, or on `imported` ones if there are any."""
    with _needing_tk():
        from kcfcli.core.view.editor import KEYS, PANEL, Editor
        from kcfcli.core.view.keyframes import Keyframes
        from kcfcli.core.view.player import Player

    def save(marks: Sequence[Mark]) -> tuple[Mark, ...]:
        file.save(usable_marks(marks, Frames(), source))
        return file.marks

    frames = range(source.count() or 0)
    marks = usable_marks(imported or file.marks, Frames(), source)
    if (first := min((mark.frame for mark in marks), default=0)) not in frames:
        raise no_such_frame(source, first)
    with ExitStack() as stack:
        browser = stack.enter_context(Browser(source, frames, threads))
        replay = Replay(source, Frames(), threads, jumps=True)
        retracker = stack.enter_context(Retracker(replay, len(frames), settings, browser.wait))
        window = stack.enter_context(_window("edit", source, KEYS, ENLARGEMENT, PANEL))
        player = Player(window, browser, frames, _period(source))
        player.seek(first)
        keyframes = Keyframes(save(marks) if imported else marks, save)
        editor = Editor(window, player, keyframes, retracker)  # It must outlive the threads.
        editor.run()


@contextmanager
def live_view(source: Source, marks: Iterable[Mark], can_add: bool) -> Iterator[Steer]:
    """Give the function by which a job shows its frames. A file plays at its own speed."""
    with _needing_tk():
        from kcfcli.core.view.live import KEYS, LiveView

    with _window("show", source, KEYS) as window:
        yield LiveView(window, _period(source), (mark.id for mark in marks), can_add).steer


class _Viewfinder:
    """A camera's newest frame, under any number, except while it is frozen."""

    glimpse: Picture | None = None

    def __init__(self, camera: Camera, is_frozen: Callable[[], bool]) -> None:
        self._camera, self._is_frozen = camera, is_frozen
        self._picture: Picture | None = None

    def get(self, number: int) -> Picture:
        if self._picture is None or not self._is_frozen():
            self._picture = Picture(number, None, self._camera.snapshot().view)
        return self._picture


def _period(source: Source) -> float:
    return 0 if source.is_live else 1 / (source.rate or DEFAULT_RATE)


@contextmanager
def _needing_tk() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise KcfError(
            "This Python has no Tk; install it (python3-tk on Debian and Ubuntu, python-tk with"
            f" Homebrew). {WITHOUT_WINDOW}"
        ) from error


def _window(
    purpose: str, source: Source, keys: Iterable[str], enlargement: int = 1, panel: int = 0
) -> Window:
    from tkinter import TclError

    from kcfcli.core.view.window import Window

    shape = source.shown_size[0] * enlargement, source.shown_size[1] * enlargement
    try:
        return Window(f"kcf {purpose}: {source.name}", source.size, keys, shape, panel)
    except TclError as error:
        raise KcfError(f"Can't open a window: {error}. {WITHOUT_WINDOW}") from error
