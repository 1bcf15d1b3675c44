"""The camera's motion, the background and the layers, on scenes whose answers are known."""

import cv2
import numpy as np
import pytest

from kcfcli.core.tracking import background
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.camera import CameraMotion
from kcfcli.core.tracking.patches import Pixels, Window, planes
from kcfcli.core.tracking.scene import BODY, SceneModel
from tests import synthetic
from tests.synthetic import line, texture


@pytest.mark.parametrize("seed", range(3))
def test_the_cameras_motion_is_found_beside_a_moving_target(seed):
    video = synthetic.Scene(length=6, paths=[line((40, 40, 90, 120), (6, 2))], camera=6, seed=seed)
    camera = CameraMotion(Pixels.of(video.frame(0)))
    for number in range(1, 6):
        motion = camera.update(Pixels.of(video.frame(number)), [Box(*video.boxes()[number - 1])])
        for point in (80 + 60j, 240 + 180j):
            x, y, _ = video.homography(number) @ (point.real, point.imag, 1)
            assert abs(point + motion.shift_at(point) - complex(x, y)) < 0.5


def test_a_blank_picture_is_still():
    blank = Pixels.of(np.full((90, 120), 80, np.uint8))
    assert CameraMotion(blank).update(blank, []).shift_at(10 + 10j) == pytest.approx(0, abs=1e-6)


def plain_background(frames, free):
    """Return the last frame's foreground."""
    colours, votes = np.zeros_like(frames[0], float), np.zeros(free.shape)
    for frame in np.array(frames, float):
        new, old = frame[::4, :, 1], colours[::4, :, 1]
        counts = (abs(new - old) < 0.15 * old) & (new < 250) & (votes[::4] > 0)
        colours = np.minimum(colours * (new[counts].sum() + 16) / (old[counts].sum() + 16), 255)
        difference = np.maximum(abs(frame - colours) - background.SHADE * colours, 0).max(axis=2)
        change = np.interp(difference, (background.UNCHANGED, background.CHANGED), (-1, 1))
        foreground = change * np.minimum(votes / background.VOTES_TO_BE_SURE, 1)
        alike = difference < background.CHANGED
        votes += free * np.where(alike, 1, -1)
        rate = np.where(votes <= 1, 1, alike * np.maximum(1 / np.maximum(votes, 1), 0.05))
        colours += (free * rate)[..., None] * (frame - colours)
        votes = np.maximum(votes, free)
    return foreground


def test_the_background_matches_its_twin():
    video = synthetic.Scene(96, 64, 9, [line((0, 10, 20, 30), (8, 0))])
    frames = [cv2.convertScaleAbs(frame, alpha=1 + n / 50) for n, frame in enumerate(video)]
    model, free = background.Background(Pixels.of(frames[0])), np.ones((64, 96))
    free[50:61, 10:21] = 0
    for frame in frames:
        model.compare(Pixels.of(frame))
        model.learn([Box(10, 50, 10, 10)])
    wrong = abs(model.foreground - plain_background(frames, free)) > 0.01
    assert wrong.mean() < 0.001  # A difference may fall on the threshold.
    assert model.foreground[12:38, 66:82].mean() > 0.7
    assert model.foreground[42:48].max() == -1
    assert not model.foreground[free == 0].any()


def run(video):
    scene = SceneModel(Pixels.of(video.frame(0)))
    for number in range(1, video.length):
        scene.advance(Pixels.of(video.frame(number)), [])
    return scene


def test_the_layers_match_their_twin():
    scene = run(synthetic.Scene(96, 64, 9, [line((0, 10, 20, 30), (8, 0))]))
    window, other, out = Window(60.3, 30.1, 2, 1.5, 0.3), Box(30, 20, 24, 30), planes(2, 20, 30)
    scene.scene(None).layers(window, [other], 30, out)
    x, y = window.point(*np.meshgrid(np.arange(30) - 14.5, np.arange(20) - 9.5))
    foreground = scene.background.foreground[y.astype(int), x.astype(int).clip(0, 95)]
    np.testing.assert_array_equal(out[0, :, :30], foreground)
    radius = np.maximum(abs(x - 42) / 12, abs(y - 35) / 15)
    np.testing.assert_allclose(out[1, :, :30], np.clip(0.5 + 3 * (BODY - radius), 0, 1), atol=1e-4)


def test_a_moving_camera_has_no_background():
    scene = run(synthetic.Scene(160, 120, 9, camera=2))
    assert not scene.is_still
    assert not scene.background.foreground.any()


def test_a_target_that_stood_before_its_mark_is_not_background():
    frame = Pixels.of(texture(96, 64))
    scene = SceneModel(frame)
    for _ in range(6):
        scene.advance(frame, [])
    scene.background.uncover(Box(20, 20, 20, 20))
    assert not scene.background.foreground[20:40, 20:40].any()
    assert scene.background.foreground[:18].max() == -1
