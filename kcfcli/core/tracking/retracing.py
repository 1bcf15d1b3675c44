"""The backward pass: follow targets back from where they are sure, through what was not."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.dispatch import Dispatch
from kcfcli.core.tracking.footage import Footage
from kcfcli.core.tracking.group import Group, new_group
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.tracking.track import ABSENT, LOST, TRACKED, Track, stretches

WARM_UP = 24  # frames that a scene needs to learn the background
RUN_UP = 10  # frames after a target was found again, among which its best one is the seed
SHORTEST_GAP = 3  # frames; a shorter loss is only bridged
LOOK_BACK = 80  # frames before a loss, in which a trace may still meet the track
PATIENCE = 25  # frames for which a trace may be lost
MEETING, MEETING_FRAMES = 0.5, 3  # the overlap, and for how long
ON_TIME = 0.7  # the overlap with a mark at which the forward pass needs no second opinion
SURE = 0.8  # a score


class Seed(NamedTuple):
    """Where a trace starts, and how far back it may go.

    Attributes:
        kind: A target's "first" mark, a later "mark", or a frame soon after it was "found" again.
        gap: For "found", the loss before it.
    """

    id: str
    frame: int
    stop: int
    kind: Literal["first", "mark", "found"]
    gap: range = range(0)


@dataclass
class Trace:
    """A target's results from the frame before its seed, backward in time."""

    seed: Seed
    results: dict[int, Result] = field(default_factory=dict)
    frames_lost: int = 0
    frames_met: int = 0

    def add(self, number: int, result: Result, forward: Result | None) -> None:
        """Take a result, and the forward pass's for the same frame."""
        self.results[number] = result
        self.frames_lost = self.frames_lost + 1 if result.status == "lost" else 0
        meets = forward and forward.status == result.status == "tracked"
        meets = forward and meets and forward.box.overlap(result.box) > MEETING
        self.frames_met = self.frames_met + 1 if meets and number < self.seed.gap.start else 0

    def is_over(self, number: int) -> bool:
        """Say whether there is nothing more to learn before a frame."""
        is_settled = self.frames_met >= MEETING_FRAMES or self.frames_lost > PATIENCE
        return number <= self.seed.stop or (self.seed.kind == "found" and is_settled)


def find_seeds(
    tracks: Mapping[str, Track],
    arrivals: Mapping[tuple[str, int], Result],
    settings: TrackerSettings,
) -> list[Seed]:
    """Return the seeds of all traces, latest first."""
    seeds = []
    for id, track in tracks.items():
        marked = np.flatnonzero(track.given).tolist()
        if settings.backward and marked and marked[0] and track.statuses[marked[0]] != LOST:
            seeds.append(Seed(id, marked[0], 0, "first"))
        if settings.has_hindsight:
            for free in stretches(~track.given & (track.statuses != ABSENT)):
                seeds += _seeds_between_marks(id, track, free, arrivals.get((id, free.stop)))
    return sorted(seeds, key=lambda seed: -seed.frame)


def _seeds_between_marks(id: str, track: Track, free: range, arrival: Result | None) -> list[Seed]:
    tracked = track.statuses[free.start : free.stop] == TRACKED
    mark = track[free.stop] if arrival else None
    if arrival and mark and mark.status != "lost":
        is_sure = tracked.all() and track.scores[free].min() > SURE
        if is_sure and arrival.box.overlap(mark.box) > ON_TIME:
            return []
        return [Seed(id, free.stop, free.start, "mark")]
    seeds, pieces = [], [range(-1, 0), *track.part(free.start, free.stop).pieces()]
    for before, piece in pairwise(pieces):
        gap = range(free.start + before.stop, free.start + piece.start)
        if len(gap) >= SHORTEST_GAP or (piece.start and track.leaps(gap.start - 1, gap.stop)):
            run_up = track.scores[gap.stop : gap.stop + min(len(piece), RUN_UP)]
            frame = gap.stop + int((run_up + 0.02 * np.arange(len(run_up))).argmax())
            seeds.append(Seed(id, frame, max(gap.start - LOOK_BACK, free.start - 1), "found", gap))
    return seeds


def retrace(
    footage: Footage,
    tracks: Mapping[str, Track],
    seeds: Sequence[Seed],
    settings: TrackerSettings,
    each: Dispatch,
) -> list[Trace]:
    """Return a trace for each seed, earliest first. Only the frames that they need are read."""
    traces = [Trace(seed) for seed in seeds]
    waiting = traces[::-1]
    warm_up = WARM_UP if settings.method == "adaptive" else 0
    while waiting:
        sweep = _Sweep(new_group(settings), tracks)
        first = min(trace.seed.stop for trace in waiting)
        with closing(footage.backward(waiting[-1].seed.frame + warm_up, first)) as frames:
            for number, frame in frames:
                pixels = Pixels.of(frame)
                sweep.step(number, pixels, each)
                while waiting and waiting[-1].seed.frame >= number:
                    sweep.start(waiting.pop(), pixels)
                if not sweep.traces and (
                    not waiting or waiting[-1].seed.frame < number - 2 * warm_up - 1
                ):
                    break
            else:
                break
    return traces[::-1]


class _Sweep:
    """The traces under way. Targets without one are where the forward pass put them."""

    def __init__(self, group: Group, tracks: Mapping[str, Track]) -> None:
        self._group, self._tracks = group, tracks
        self.traces: dict[str, Trace] = {}

    def start(self, trace: Trace, pixels: Pixels) -> None:
        """Begin a trace at its seed, unless a later one of that target still follows something."""
        id, frame = trace.seed.id, trace.seed.frame
        box = Box(*self._tracks[id].boxes[frame].tolist())
        later = self.traces.get(id)
        other = later.results.get(frame) if later and trace.seed.kind == "found" else None
        if other and other.status == "tracked" and other.box.overlap(box) < MEETING:
            return
        self.traces[id] = trace
        self._group.place(id, pixels, box)

    def step(self, number: int, pixels: Pixels, each: Dispatch) -> None:
        """Go back to a frame."""
        forward = {id: track[number] for id, track in self._tracks.items()}
        others = {
            id: result.box
            for id, result in forward.items()
            if result and result.status == "tracked" and id not in self.traces
        }
        for id, result in self._group.update(pixels, others, each).items():
            self.traces[id].add(number, result, forward[id])
            if self.traces[id].is_over(number):
                del self.traces[id]
                self._group.remove(id)
