"""What only the adaptive method promises, on generated video."""

import pickle

import cv2
import numpy as np
import pytest

from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.scores import overlaps
from kcfcli.core.tracking.tracker import Tracker
from tests.synthetic import Scene, grey_frames, line, texture

SEEDS = range(4)


def follow(frames, truth):
    """Return each frame's box, its overlap with the truth, and whether it is lost."""
    first, *rest = frames
    tracker = Tracker(first, truth[0])
    results = [tracker.update(frame) for frame in rest]
    boxes = np.array([truth[0], *(result.box for result in results)])
    lost = np.array([False, *(result.status == "lost" for result in results)])
    return boxes, overlaps(boxes, np.asarray(truth, float)), lost


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shown", [list, grey_frames])
def test_a_hidden_target_is_lost_and_then_found(seed, shown):
    path = line((40, 60, 36, 44), (2.5, 1), hidden=range(25, 55))
    scene = Scene(length=75, paths=[path], camera=1, seed=seed)
    _, overlap, lost = follow(shown(scene), scene.boxes())
    assert not lost[:25].any()
    assert lost[25:55].all()
    assert not lost[64:].any()
    assert overlap[64:].min() > 0.7


@pytest.mark.parametrize("seed", SEEDS)
def test_a_target_that_passes_behind_another_is_found_beyond_it(seed):
    paths = [line((20, 100, 32, 40), (3, 0)), line((110, 60, 120, 120), (0, 0))]
    scene = Scene(length=88, paths=paths, seed=seed)
    _, overlap, lost = follow(scene, scene.boxes())
    assert lost[33:59].all()
    assert not lost[80:].any()
    assert overlap[80:].min() > 0.6


@pytest.mark.parametrize("seed", SEEDS)
def test_a_target_that_leaves_is_found_where_it_comes_back(seed):
    def path(n):  # Out at the right by frame 30, and wholly in again at the left by frame 60.
        return (460 + 6 * n, 60, 48, 48) if n < 45 else (6 * (n - 60), 380, 48, 48)

    scene = Scene(640, 480, 80, [path], camera=1, seed=seed)
    _, overlap, lost = follow(scene, scene.boxes())
    assert lost[31:52].all()
    assert not lost[69:].any()
    assert overlap[69:].min() > 0.6


@pytest.mark.parametrize("seed", SEEDS)
def test_a_target_is_found_after_a_cut(seed):
    def path(n):
        return (40 + n, 40, 40, 40) if n < 20 else (440 + n, 380, 40, 40)

    scene = Scene(640, 480, 45, [path], seed=seed)
    _, overlap, lost = follow(scene, scene.boxes())
    assert overlap[~lost].min() > 0.7
    assert overlap[35:].min() > 0.7


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("hidden", [range(0), range(60, 80)], ids=["in view", "hidden"])
def test_a_look_alike_is_not_taken_for_the_target(seed, hidden):
    scene = Scene(length=100, paths=[line((40, 40, 40, 40), (1, 0), hidden)], seed=seed)
    frames = list(scene)
    twin = frames[0][40:80, 40:80].copy()
    for frame in frames:
        frame[150:190, 200:240] = twin
    _, overlap, lost = follow(frames, scene.boxes())
    assert lost[hidden].all()
    assert overlap[~lost].min() > 0.6
    assert not lost[90:].any()


def test_nothing_is_learned_while_lost():
    path = line((40, 60, 36, 44), (2, 1), hidden=range(10, 50))
    first, *rest = Scene(length=50, paths=[path], camera=1)
    tracker = Tracker(first, path(0))

    def models():
        method = tracker._group._members[""]._models
        locator = method.locator
        return pickle.dumps(
            (locator._filter._covariance, locator._filter._filter, locator._histograms._counts,
             method._shape._recent)
        )  # fmt: skip

    for frame in rest:
        before = models()
        assert (tracker.update(frame).status == "lost") == (models() == before)
    assert tracker.update(frame).status == "lost"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_box_neither_runs_away_nor_collapses_without_a_target(seed):
    scene = Scene(length=150, paths=[line((130, 90, 40, 50), (1, 0), range(10, 150))], seed=seed)
    boxes, _, lost = follow(scene, scene.boxes())
    assert lost[10:].all()
    assert np.abs(boxes[10:, :2] - boxes[9, :2]).max() < 100
    assert boxes[10:, 2:] == pytest.approx(np.tile((40, 50), (140, 1)), rel=0.2)


@pytest.mark.parametrize("seed", SEEDS)
def test_follows_aspect_ratio(seed):
    def path(n):
        return Box.around(130 + n, 120, 50 * 1.006**n, 50 / 1.006**n)

    scene = Scene(length=70, paths=[path], camera=1, seed=seed)
    boxes, _, _ = follow(scene, scene.boxes())
    assert boxes[-1, 2:] == pytest.approx(path(69)[2:], rel=0.15)


@pytest.mark.parametrize("seed", SEEDS)
def test_follows_a_turning_target(seed):
    frames, skin = list(Scene(length=60, seed=seed)), texture(60, 60, 99)
    disc = np.hypot(*np.ogrid[-29.5:30, -29.5:30]) < 30
    for n, frame in enumerate(frames):
        turned = cv2.warpAffine(skin, cv2.getRotationMatrix2D((29.5, 29.5), 4 * n, 1), (60, 60))
        frame[90:150, 60 + 2 * n : 120 + 2 * n][disc] = turned[disc]
    _, overlap, lost = follow(frames, [(60 + 2 * n, 90, 60, 60) for n in range(60)])
    assert not lost.any()
    assert overlap.min() > 0.7


@pytest.mark.parametrize("seed", SEEDS)
def test_follows_a_plain_coloured_target_that_no_template_fits(seed):
    frames, truth = list(Scene(length=60, camera=1, seed=seed)), []
    random = np.random.default_rng(seed)
    for n, frame in enumerate(frames):
        # A worm, which darts about and takes a new shape in every frame.
        heading = np.cumsum(random.normal(0, 0.6, 5)) + random.uniform(0, 7)
        points = np.cumsum(12 * np.c_[np.cos(heading), np.sin(heading)], axis=0)
        points += (60 + 3 * n, 120) - points.mean(axis=0) + random.normal(0, 5, 2)
        body = cv2.polylines(np.zeros(frame.shape[:2], np.uint8), [np.int32(points)], False, 1, 14)
        frame[body > 0] = (30, 40, 220)
        truth.append(cv2.boundingRect(body))
    _, overlap, lost = follow(frames, truth)
    assert not lost.any()
    assert overlap.mean() > 0.7


@pytest.mark.parametrize("seed", SEEDS)
def test_survives_jerks_of_the_camera(seed):
    scene = Scene(480, 360, 60, [line((200, 160, 36, 36), (1, 0))], seed=seed)
    jerks = [(0, 0), (70, 20), (10, 70), (80, 60)]
    corners = np.repeat(jerks, 15, axis=0)
    frames = [frame[y : y + 280, x : x + 400] for frame, (x, y) in zip(scene, corners, strict=True)]
    _, overlap, _ = follow(frames, scene.boxes() - np.pad(corners, ((0, 0), (0, 2))))
    assert overlap.reshape(4, 15)[:, 3:].min() > 0.7
