"""Track a video that can be read again, so that later frames may undo earlier decisions.

A forward pass follows all targets. A backward pass then retraces each one from its later marks and
from wherever it was found again. Where the two passes differ, the evidence decides.
"""

import hashlib
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import zip_longest

from kcfcli.core.tracking.box import Mark, Result
from kcfcli.core.tracking.camera import Similarity
from kcfcli.core.tracking.checkpoints import Checkpoints
from kcfcli.core.tracking.dispatch import Dispatch, in_turn
from kcfcli.core.tracking.finishing import finish
from kcfcli.core.tracking.footage import Footage
from kcfcli.core.tracking.reconciling import reconcile
from kcfcli.core.tracking.recording import Recording
from kcfcli.core.tracking.retracing import WARM_UP, Seed, Trace, find_seeds, retrace
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.tracking.targets import Targets
from kcfcli.core.tracking.track import ABSENT, Track

Watch = Callable[[int, Mapping[str, Result]], None]  # takes a frame's number and its results


def follow(
    footage: Footage, marks: Sequence[Mark], settings: TrackerSettings, each: Dispatch = in_turn
) -> dict[str, Track]:
    """Return every target's track, in the order of their starts."""
    return Hindsight(footage, settings, each).follow(marks)


class Hindsight:
    """Follows one set of marks after another, and repeats only the work that a change affects.

    The footage may raise at any frame to cancel a run. The work up to there is kept.

    Args:
        checkpoints: Without them, a change repeats the whole forward pass. They need all
            trackers to be in this process.
        length: The number of frames, which saves reading those after all targets have ended.
    """

    def __init__(
        self,
        footage: Footage,
        settings: TrackerSettings,
        each: Dispatch = in_turn,
        checkpoints: Checkpoints | None = None,
        length: int | None = None,
    ) -> None:
        self._footage, self._settings, self._each = footage, settings, each
        self._checkpoints, self._length = checkpoints, length
        self._marks: list[Mark] = []
        self._recording, self._is_recorded = Recording(), False
        self._traces: dict[bytes, bytes] = {}

    def follow(self, marks: Sequence[Mark], watch: Watch | None = None) -> dict[str, Track]:
        """Return every target's track, in the order of their starts.

        Args:
            watch: Given the forward pass's results in each frame that is tracked anew.
        """
        marks, ids = _anonymous(marks)
        for number, results in self._forward(marks):
            if watch:
                watch(number, {ids[alias]: result for alias, result in results.items()})
        tracks = self._recording.tracks(marks)
        for trace in self._backward(tracks):
            reconcile(tracks[trace.seed.id], trace)
        if self._settings.has_hindsight:
            finish(tracks, self._recording.cameras, self._footage.size)
        return {ids[alias]: track for alias, track in tracks.items()}

    def _forward(self, marks: list[Mark]) -> Iterator[tuple[int, dict[str, Result]]]:
        """Record the frames from the last checkpoint that still holds, and yield each."""
        change = first_change(self._marks, marks)
        if change is None and self._is_recorded:
            return
        checkpoints, recording = self._checkpoints, self._recording
        before = len(recording.cameras) if change is None else change - 1
        last_marks = {mark.id: mark for mark in marks}.values()
        end = marks[-1].frame if all(mark.status == "lost" for mark in last_marks) else None
        before = before if end is None else min(before, end)
        checkpoint = checkpoints.rewind(before) if checkpoints else None
        recording.cut(checkpoint[0] + 1 if checkpoint else 0)
        self._marks, self._is_recorded = marks, False
        targets, first = Targets(marks, self._settings), marks[0].frame
        if checkpoint:
            targets.resume(checkpoint[1])
            first = checkpoint[0] + 1
        with closing(self._footage.forward(first)) as frames:
            for number, frame in frames:
                results = targets.update(number, frame, self._each)
                recording.add(number, results, targets.arrivals, targets.group.camera)
                if checkpoints and checkpoints.is_due(number):
                    checkpoints.add(number, targets.checkpoint())
                yield number, results
                if number == end:  # Nothing is left to follow, so the rows only repeat.
                    rest = range(end + 1, self._length) if self._length else (n for n, _ in frames)
                    for later in rest:
                        recording.add(later, results, {}, Similarity())
                        yield later, results
                    break
        self._is_recorded = True

    def _backward(self, tracks: Mapping[str, Track]) -> list[Trace]:
        """Return all traces, earliest first. A bout with the same inputs as before is not rerun."""
        seeds = find_seeds(tracks, self._recording.arrivals, self._settings)
        bouts = {_digest(bout, tracks): bout for bout in _bouts(seeds)}
        self._traces = {key: traces for key, traces in self._traces.items() if key in bouts}
        for key, bout in bouts.items():
            if key not in self._traces:
                traces = retrace(self._footage, tracks, bout, self._settings, self._each)
                self._traces[key] = pickle.dumps(traces)
        return [trace for key in reversed(bouts) for trace in pickle.loads(self._traces[key])]


def first_change(old: Sequence[Mark], new: Sequence[Mark]) -> int | None:
    """Return the first frame in which two sets of marks differ in more than names, if any does."""
    for pair in zip_longest(_anonymous(old)[0], _anonymous(new)[0]):
        if pair[0] != pair[1]:
            return min(mark.frame for mark in pair if mark)
    return None


def _anonymous(marks: Sequence[Mark]) -> tuple[list[Mark], dict[str, str]]:
    """Return the marks in order of time under aliases, and each alias's id.

    An alias says when its target starts. So neither a new name nor a later target changes it.
    """
    aliases: dict[str, str] = {}
    starts: Counter[int] = Counter()
    renamed = []
    for mark in sorted(marks, key=lambda mark: mark.frame):
        if mark.id not in aliases:
            starts[mark.frame] += 1
            aliases[mark.id] = f"{mark.frame}.{starts[mark.frame]}"
        renamed.append(mark._replace(id=aliases[mark.id], label=""))
    return renamed, {alias: id for id, alias in aliases.items()}


def _bouts(seeds: Sequence[Seed]) -> list[list[Seed]]:
    """Group seeds, latest first, so that no two groups' traces come near the same frames."""
    bouts: list[list[Seed]] = []
    reach = 0
    for seed in seeds:
        if not bouts or seed.frame < reach - 2 * WARM_UP - 1:
            bouts.append([])
            reach = seed.stop
        bouts[-1].append(seed)
        reach = min(reach, seed.stop)
    return bouts


def _digest(bout: Sequence[Seed], tracks: Mapping[str, Track]) -> bytes:
    """Return a digest of all that some traces can depend on: their seeds, and the rows nearby."""
    digest = hashlib.sha256(repr(bout).encode())
    start, stop = max(min(seed.stop for seed in bout), 0), bout[0].frame + WARM_UP + 1
    for id, track in tracks.items():
        part = track.part(start, stop)
        if (part.statuses != ABSENT).any():
            digest.update(
                b"".join([id.encode(), *(rows.tobytes() for rows in vars(part).values())])
            )
    return digest.digest()
