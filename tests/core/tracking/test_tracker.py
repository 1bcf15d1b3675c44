"""What both methods promise, on generated video."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcfcli.core.tracking.box import Box, Mark
from kcfcli.core.tracking.scores import overlaps, score
from kcfcli.core.tracking.settings import METHODS, TrackerSettings
from kcfcli.core.tracking.targets import Targets
from kcfcli.core.tracking.tracker import Tracker
from scripts.tracking_robustness import Start, read_sequence, run, sequences
from tests.synthetic import Scene, grey_frames, line, texture

pytestmark = pytest.mark.parametrize("method", METHODS)


def follow(frames, box, method):
    first, *rest = frames
    tracker = Tracker(first, box, method)
    return np.array([box, *(tracker.update(frame).box for frame in rest)])


@pytest.mark.parametrize(
    ("box", "velocity"),
    [
        pytest.param((60, 50, 40, 50), (3, 2), id="plain"),
        pytest.param((100, 100, 8, 7), (0.8, -0.5), id="tiny"),
        pytest.param((100, 60, 8, 110), (1, 0.5), id="tall"),
        pytest.param((60, 100, 130, 8), (0.5, 1), id="flat"),
        pytest.param((0, 0, 40, 40), (2, 0), id="corner"),
        pytest.param((280, 200, 40, 40), (0, -2), id="far corner"),
        pytest.param((10, 10, 280, 210), (0.5, 0.5), id="huge"),
    ],
)
def test_follows_boxes_of_any_shape_and_place(method, box, velocity):
    scene = Scene(length=25, paths=[line(box, velocity)], camera=1)
    assert overlaps(follow(scene, box, method), scene.boxes()).min() > 0.5


def test_grey_frames_give_what_their_colour_copies_give(method):
    scene = Scene(length=25, paths=[line((60, 50, 40, 50), (3, 2))], camera=1)
    grey = grey_frames(scene)
    boxes = follow(grey, scene.boxes()[0], method)
    assert overlaps(boxes, scene.boxes()).min() > 0.7
    coloured = [np.dstack([frame] * 3) for frame in grey]
    np.testing.assert_array_equal(follow(coloured, scene.boxes()[0], method), boxes)


@pytest.mark.parametrize("growth", [1.012, 1 / 1.012])
def test_follows_scale(method, growth):
    scene = Scene(length=50, paths=[lambda n: Box.around(150 + n, 120, *[60 * growth**n] * 2)])
    boxes = follow(scene, scene.boxes()[0], method)
    lag = {"adaptive": 0.08, "classic": 0.2}[method]  # The size changes by a factor of 1.8.
    assert boxes[-1, 2:] == pytest.approx(scene.boxes()[-1, 2:], rel=lag)


sides, places = st.floats(0.5, 150), st.floats(0.01, 0.99)


@settings(max_examples=25)
@given(st.integers(1, 90), st.integers(1, 90), places, places, sides, sides)
def test_the_box_stays_in_the_frame_whatever_is_shown(method, width, height, x, y, w, h):
    box = Box.around(x * width, y * height, min(w, 3 * width), min(h, 3 * height))
    frames = [texture(96, 96, seed)[:height, :width] for seed in (0, 0, 1, 2, 3)]
    frames += [np.full_like(frames[0], value) for value in (0, 255)]
    for order in (frames, frames[::-1]):
        tracker = Tracker(order[0], box, method)
        for frame in order * 2:
            (left, top, across, down), confidence, _ = tracker.update(frame)
            assert 0 <= left < left + across <= width + 1e-9
            assert 0 <= top < top + down <= height + 1e-9
            assert 0 <= confidence <= 1


def test_targets_have_their_own_starts_and_corrections_and_fates(method):
    paths = [
        line((30, 30, 40, 40), (2, 0)),
        line((200, 160, 44, 36), (-2, 0)),
        line((240, 40, 36, 44), (0, 1), hidden=range(12, 30)),
    ]
    scene = Scene(length=30, paths=paths, camera=0.5)
    marks = [
        Mark("corrected", 0, Box(30, 170, 40, 40)),
        Mark("corrected", 10, Box(*paths[0](10))),
        Mark("late", 5, Box(*paths[1](5))),
        Mark("vanishing", 0, Box(*paths[2](0))),
        Mark("never", 99, Box(0, 0, 9, 9)),
    ]
    targets = Targets(marks, TrackerSettings(method))
    rows = [targets.update(number, frame) for number, frame in enumerate(scene)]
    assert list(rows[4]) == ["corrected", "vanishing"]
    assert list(rows[5]) == ["corrected", "vanishing", "late"]
    assert "never" not in rows[-1]
    for index, (id, start) in enumerate({"corrected": 10, "late": 5}.items()):
        boxes = np.array([row[id].box for row in rows[start:]])
        assert score(boxes, scene.boxes(index)[start:]).overlap > 0.8


def test_accuracy_on_public_sequences(method, reference):
    found = [pair for pair in sequences(reference / "data" / "tracking") if pair[0].is_file()]
    aucs = [run(*read_sequence(*pair), Start(), method) for pair in found]
    assert np.mean(aucs) >= {"adaptive": 0.635, "classic": 0.48}[method]
