"""Joins a source to the trackers: frame by frame, or over the whole video with hindsight."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from kcfcli.core.errors import OptionError
from kcfcli.core.jobs.crew import Crew
from kcfcli.core.jobs.replay import Replay
from kcfcli.core.jobs.settings import AT_START, Frames, Threads
from kcfcli.core.tracking.box import Mark, Result, check_placement
from kcfcli.core.tracking.dispatch import Dispatch
from kcfcli.core.tracking.hindsight import follow
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.tracking.targets import Targets, check_count
from kcfcli.core.tracking.tracker import warm_up
from kcfcli.core.video.source import Picture, Source

Tracked = Iterator[tuple[Picture, dict[str, Result]]]


class Tracking:
    """The tracking of one run. Making it checks the marks.

    Attributes:
        marks: Those from the span's start on.
        targets: The trackers of an online run, or None if the source is read more than once.
    """

    def __init__(
        self,
        marks: Sequence[Mark],
        settings: TrackerSettings,
        source: Source,
        span: Frames,
        is_steered: bool,
    ) -> None:
        self._settings, self._source, self._is_steered = settings, source, is_steered
        self.marks = usable_marks(marks, span, source)
        can_go_back = source.is_repeatable and not is_steered
        if settings.backward and not can_go_back:
            raise OptionError(
                "--backward reads the video twice, so it can't go with a camera, --show or an"
                " iterator of frames."
            )
        goes_back = can_go_back and (settings.backward or settings.has_hindsight)
        self.targets = None if goes_back else Targets(self.marks, settings)

    def results(
        self,
        pictures: Iterable[Picture] | None,
        span: Frames,
        threads: Threads,
        report: Callable[[int], None],
    ) -> Tracked:
        """Yield each picture with its targets' results.

        Args:
            pictures: Those of the span. With no `targets`, None saves decoding them once more.
            report: As for `Replay`.
        """
        with Crew(threads, partial(warm_up, self._settings)) as each:
            if self.targets and pictures:
                yield from self._online(pictures, self.targets, each)
                return
            replay = Replay(self._source, span, threads() if callable(threads) else threads, report)
            marks = [mark._replace(frame=mark.frame - span.start) for mark in self.marks]
            tracks = follow(replay, marks, self._settings, each)
        for picture in pictures or replay.stand_ins():
            rows = ((id, track[picture.number - span.start]) for id, track in tracks.items())
            yield picture, {id: result for id, result in rows if result}

    def _online(self, pictures: Iterable[Picture], targets: Targets, each: Dispatch) -> Tracked:
        first = min((mark.frame for mark in self.marks), default=math.inf)
        for picture in pictures:
            is_due = self._is_steered or picture.number >= first
            yield picture, targets.update(picture.number, picture.bgr, each) if is_due else {}


def usable_marks(marks: Sequence[Mark], span: Frames, source: Source) -> list[Mark]:
    """Return the marks from -S on, refusing now what would fail or go missing later."""
    start, end = span.start, span.end
    placed = [mark._replace(frame=start) if mark.frame == AT_START else mark for mark in marks]
    usable = [mark for mark in placed if mark.frame >= start]
    kept = {mark.id for mark in usable}
    for mark in placed:
        if mark.id not in kept:
            raise OptionError(
                f"{source.name}: id {mark.id} has its box at frame {mark.frame}, before -S {start};"
                " lower -S or give a box from that frame on."
            )
    if usable and end is not None and (first := min(mark.frame for mark in usable)) > end:
        raise OptionError(f"{source.name}: its first box is at frame {first}; raise -E {end}.")
    check_count(usable)
    for mark in (mark for mark in usable if mark.status != "lost"):
        try:
            if max(mark.box) <= 1 and min(mark.box.w, mark.box.h) < 1:
                raise OptionError(f"The box {mark.box} is under a pixel; give pixels, not shares.")
            check_placement(mark.box, source.size[1], source.size[0])
        except OptionError as error:
            raise OptionError(f"{source.name}, frame {mark.frame}: {error}") from None
    return usable
