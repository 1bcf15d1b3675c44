"""Tracks that follow changing marks, worked out on a thread of their own."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Self

from kcfcli.core.tracking.box import Mark, Result
from kcfcli.core.tracking.checkpoints import Checkpoints
from kcfcli.core.tracking.dispatch import in_turn
from kcfcli.core.tracking.footage import Footage, Frames
from kcfcli.core.tracking.hindsight import Hindsight, first_change
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.tracking.targets import GIVEN_SCORES
from kcfcli.core.tracking.track import ABSENT, CODES, Track

REMEMBERED = 4  # finished results, so that an undo needs no tracking


class Retracker:
    """Use it in a `with` block. A change cancels the work on the one before.

    Args:
        length: The number of frames.
        give_way: Called before each frame is tracked. It may wait for more urgent work.

    Attributes:
        tracks: By id. Until `is_settled`, they are a draft: forward results, or older ones.
        stale_from: The first frame whose rows are still from before a change.
        checking: The frame that the backward pass has reached, while it runs.
        revision: Goes up whenever any of these changes.
    """

    def __init__(
        self,
        footage: Footage,
        length: int,
        settings: TrackerSettings,
        give_way: Callable[[], object] = lambda: None,
    ) -> None:
        self.tracks: dict[str, Track] = {}
        self.stale_from, self.revision = length, 0
        self.checking: int | None = None
        self._length, self._give_way = length, give_way
        self._hindsight = Hindsight(
            _Watched(footage, self._pass), settings, in_turn, Checkpoints(), length
        )
        self._marks: tuple[Mark, ...] = ()
        self._begun: tuple[Mark, ...] = ()
        self._finished: dict[tuple[Mark, ...], dict[str, Track]] = {}
        self._is_settled, self._is_closed = True, False
        self._error: Exception | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    @property
    def is_settled(self) -> bool:
        """Whether the tracks are those of a whole run on the marks. Raises what stopped a run."""
        if self._error:
            raise self._error
        return self._is_settled

    def follow(self, marks: Sequence[Mark]) -> None:
        """Take new marks. They show in `tracks` at once."""
        with self._changed:
            old, self._marks = self._marks, tuple(marks)
            if not marks or self._marks in self._finished:
                self._settle(self._finished.pop(self._marks, {}))
                return
            change = first_change(old, marks)
            self.stale_from = min(self.stale_from, self._length if change is None else change)
            self.tracks, self._is_settled = self._draft(old), False
            self.checking, self.revision = None, self.revision + 1
            self._changed.notify()

    def _draft(self, old: Sequence[Mark]) -> dict[str, Track]:
        """Return copies of the tracks, under their new names and with the marks written in."""
        former = {(mark.frame, mark.box): mark.id for mark in old}
        tracks: dict[str, Track] = {}
        for id, frame, box, status, _ in sorted(self._marks, key=lambda mark: mark.frame):
            if id not in tracks:
                known = self.tracks.get(id) or self.tracks.get(former.get((frame, box), id))
                track = tracks[id] = (known or Track(0)).resized(self._length)
                track.statuses[:frame], track.given[:] = ABSENT, False
            track = tracks[id]
            if track.given[frame : frame + 1].any():  # An ended track starts again.
                track.given[frame:] = False
            rows = track.part(frame, self._length if status == "lost" else frame + 1)
            rows.boxes[:], rows.scores[:] = box, GIVEN_SCORES[status]
            rows.statuses[:], rows.given[:] = CODES[status], True
        return tracks

    def _settle(self, tracks: dict[str, Track]) -> None:
        self._finished[self._marks] = self.tracks = tracks
        if len(self._finished) > REMEMBERED:
            del self._finished[next(iter(self._finished))]
        self.stale_from, self.checking, self._is_settled = self._length, None, True
        self.revision += 1

    def _work(self) -> None:
        try:
            while marks := self._next_marks():
                with suppress(_Outdated):
                    tracks = self._hindsight.follow(marks, self._show)
                    with self._changed:
                        self._check_current()
                        self._settle({id: t.resized(self._length) for id, t in tracks.items()})
        except Exception as error:
            self._error = error

    def _next_marks(self) -> tuple[Mark, ...]:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or not self._is_settled)
            self._begun = () if self._is_closed else self._marks
            return self._begun

    def _check_current(self) -> None:
        if self._is_closed or self._marks != self._begun or self._is_settled:
            raise _Outdated

    def _pass(self, number: int, is_backward: bool) -> None:
        self._give_way()
        with self._changed:
            self._check_current()
            if is_backward and self.stale_from == self._length:
                self.checking, self.revision = number, self.revision + 1

    def _show(self, number: int, results: Mapping[str, Result]) -> None:
        with self._changed:
            self._check_current()
            if self.stale_from <= number < self._length:
                for id, result in results.items():
                    self.tracks[id][number] = result
                self.stale_from, self.revision = number + 1, self.revision + 1


class _Outdated(Exception):
    """The marks that are being followed are no longer wanted."""


class _Watched:
    """Footage that tells of each frame before it gives it."""

    def __init__(self, footage: Footage, tell: Callable[[int, bool], None]) -> None:
        self.size, self._footage, self._tell = footage.size, footage, tell

    def forward(self, first: int) -> Frames:
        return self._told(self._footage.forward(first), is_backward=False)

    def backward(self, last: int, first: int) -> Frames:
        return self._told(self._footage.backward(last, first), is_backward=True)

    def _told(self, frames: Frames, is_backward: bool) -> Frames:
        with closing(frames):
            for number, frame in frames:
                self._tell(number, is_backward)
                yield number, frame
