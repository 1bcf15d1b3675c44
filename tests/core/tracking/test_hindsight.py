"""Tracking again after a change gives exactly what a fresh run gives, for less work."""

import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcfcli.core.tracking.box import Box, Mark
from kcfcli.core.tracking.checkpoints import Checkpoints
from kcfcli.core.tracking.hindsight import Hindsight, follow
from kcfcli.core.tracking.retracking import Retracker
from kcfcli.core.tracking.review import frames_to_check
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.tracking.track import LOST, TRACKED, Track
from tests.running import wait_until
from tests.synthetic import Scene, line

LENGTH = 130
PATHS = [line((10, 20, 24, 24), (0.6, 0)), line((100, 30, 24, 30), (-0.6, 0))]
SCENE = Scene(128, 96, LENGTH, [PATHS[0], lambda n: None if 95 < n < 103 else PATHS[1](n)])
SETTINGS = TrackerSettings()


class Cancelled(Exception):
    pass


class Frames:
    """Footage that notes what is read, and cancels the run when its allowance is used up."""

    size = (128, 96)

    def __init__(self, frames):
        self.frames, self.read, self.allowance = frames, [], None

    def forward(self, first):
        return self._read(range(first, LENGTH))

    def backward(self, last, first):
        return self._read(range(min(last, LENGTH - 1), first - 1, -1))

    def _read(self, numbers):
        for number in numbers:
            if len(self.read) == self.allowance:
                raise Cancelled
            self.read.append(number)
            yield number, self.frames[number]


@pytest.fixture(scope="module")
def frames():
    return list(SCENE)


def mark(id, path, frame, status="tracked", off=0):
    x, y, w, h = PATHS[path](frame)
    return Mark(id, frame, Box(x, y + off, w, h), status)


def assert_same(tracks, expected):
    assert list(tracks) == list(expected)
    for id, track in tracks.items():
        for name, values in vars(track).items():
            np.testing.assert_array_equal(values, getattr(expected[id], name))


EDITS = st.tuples(
    st.sampled_from(["tracked", "tracked", "lost", "delete", "rename"]),
    st.sampled_from("abc"),
    st.sampled_from([0, 1, 10, 11, 12, 20, 21, 22, 60, 111, 112, LENGTH - 1]),
    st.none() | st.integers(0, 170),
)


@settings(max_examples=8)
@given(edits=st.lists(EDITS, min_size=2, max_size=5))
def test_any_edits_and_cancellations_end_as_a_fresh_run(frames, edits):
    footage = Frames(frames)
    hindsight = Hindsight(footage, SETTINGS, checkpoints=Checkpoints(10, 20_000_000))
    marks = [mark("a", 0, 1), mark("a", 0, 20, off=12), mark("b", 1, 10)]
    hindsight.follow(marks)
    for action, id, frame, allowance in edits:
        if action == "rename":
            marks = [m._replace(id=f"{id}{len(marks)}") if m.id == id else m for m in marks]
        elif action == "delete":
            marks = [m for m in marks if m.id != id or m.frame < frame] or marks
        else:
            marks = [m for m in marks if (m.id, m.frame) != (id, frame)]
            marks.append(mark(id, id == "b", frame, action, off=frame % 3 * 6))
        footage.read, footage.allowance = [], allowance
        try:
            hindsight.follow(marks)
        except Cancelled:
            assert len(footage.read) == allowance
    footage.allowance = None
    assert_same(hindsight.follow(marks), follow(Frames(frames), marks, SETTINGS))


def test_a_late_change_repeats_neither_pass_of_the_early_frames_and_a_name_repeats_nothing(frames):
    footage = Frames(frames)
    hindsight = Hindsight(footage, SETTINGS, checkpoints=Checkpoints(10))
    marks = [mark("a", 0, 0), mark("a", 0, 20, off=20), mark("a", 0, 21)]
    hindsight.follow(marks)
    assert footage.read.count(5) == 2  # forward, and back from frame 20
    marks, footage.read = [*marks, mark("b", 1, 111)], []
    assert_same(hindsight.follow(marks), follow(Frames(frames), marks, SETTINGS))
    assert min(footage.read) == 101  # The state after frame 110 would depend on the new mark.
    footage.read = []
    renamed = [m._replace(id=m.id.upper(), label="car") for m in marks]
    assert list(hindsight.follow(renamed)) == ["A", "B"]
    assert not footage.read


def test_the_frames_after_every_target_has_ended_are_not_read(frames):
    footage = Frames(frames)
    hindsight = Hindsight(footage, SETTINGS, checkpoints=Checkpoints(10), length=LENGTH)
    ended = [mark("a", 0, 0), mark("a", 0, 30, "lost")]
    for marks in ended, [*ended, mark("b", 1, 111)], ended:
        footage.read = []
        assert_same(tracks := hindsight.follow(marks), follow(Frames(frames), marks, SETTINGS))
    assert footage.read == list(range(21, 31))
    assert tracks["a"].statuses[30:].tolist() == [LOST] * (LENGTH - 30)


def test_checkpoints_keep_to_their_budget_and_are_densest_near_the_last_change():
    checkpoints = Checkpoints(10, budget=20)
    checkpoints.rewind(5000)
    for number in range(0, 10_000, 10):
        checkpoints.add(number, b".")
    kept = [10_000]
    while found := checkpoints.rewind(kept[-1]):
        kept.append(found[0])
    assert len(kept) == 1 + 20
    assert sum(abs(number - 5000) < 500 for number in kept) >= 6


def test_a_change_shows_at_once_and_cancels_the_work_under_way(frames):
    footage, may_go_on = Frames(frames), threading.Event()
    first, second = [mark("a", 0, 0)], [mark("a", 0, 0), mark("a", 0, 50, "lost"), mark("b", 1, 5)]
    with Retracker(footage, LENGTH, SETTINGS, give_way=may_go_on.wait) as retracker:
        retracker.follow(first)
        wait_until(lambda: footage.read)
        retracker.follow(second)
        draft, is_settled = retracker.tracks["a"].statuses.copy(), retracker.is_settled
        may_go_on.set()
        assert (draft[0], draft[50], draft[-1], is_settled) == (TRACKED, LOST, LOST, False)
        wait_until(lambda: retracker.is_settled)
        assert footage.read[:3] == [0, 0, 1]
        assert_same(retracker.tracks, expected := follow(Frames(frames), second, SETTINGS))
        retracker.follow(first)
        retracker.follow(second)  # an undo
        assert retracker.is_settled
        assert_same(retracker.tracks, expected)


def test_a_failure_of_the_background_thread_reaches_the_caller(frames):
    footage = Frames(frames)
    footage.allowance = 3
    with Retracker(footage, LENGTH, SETTINGS) as retracker:
        retracker.follow([mark("a", 0, 0)])
        with pytest.raises(Cancelled):
            wait_until(lambda: retracker.is_settled)


def test_frames_to_check_are_losses_returns_and_the_worst_of_each_doubt_but_no_end():
    track = Track(100)
    track.statuses[5:], track.scores[5:] = TRACKED, 1
    track.scores[[10, 12, 14]] = 0.8, 0.5, 0.7
    track.statuses[40:60] = track.statuses[90:] = LOST
    track.given[5] = track.given[90:] = True
    assert frames_to_check(track) == [12, 40, 60]
