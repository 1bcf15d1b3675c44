import itertools
import subprocess
import sys
import threading

import numpy as np
import pytest

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.trajectories import memory
from kcfcli.core.trajectories.extractor import Frame, extract
from kcfcli.core.trajectories.pyramid import plan_levels
from kcfcli.core.trajectories.settings import TrajectorySettings
from tests.core.trajectories import plain

PAN = np.array([-1, 0])
WALK = np.array([2, 1])


def clip(count, height=90, width=123, side=36):
    """A square moving by WALK in the picture, while the background moves by PAN."""
    scenery, square = plain.texture(height, width + count, 1), plain.texture(side, side, 2)
    for n in range(count):
        frame = scenery[:, n : n + width].copy()
        x, y = 12 + n * WALK
        frame[y : y + side, x : x + side] = square
        yield frame


def run(frames, settings, threads=1):
    frames = [Frame(n, grey) for n, grey in enumerate(frames)]
    return list(extract(frames, len(frames), settings, threads))


def all_rows(steps):
    return np.concatenate([step.rows for step in steps])


@pytest.mark.parametrize(
    "fields",
    [
        {"length": 6, "pitch": 8},
        {"length": 7, "time_cells": 2, "patch": 20, "cells": 3, "pitch": 9, "levels": 2},
        {"length": 6, "pitch": 11, "reseed": 3, "stabilize": False},
    ],
)
def test_rows_match_the_plain_method(fields):
    settings, frames = TrajectorySettings(**fields), list(clip(13))
    steps = run(frames, settings)
    homographies = [step.homography for step in steps]
    expected = list(plain.rows(frames, homographies, plan_levels(90, 123, settings), settings))
    assert len(expected) > 30
    np.testing.assert_allclose(all_rows(steps), expected, atol=5e-3)


def test_the_16_bit_storage_of_large_frames_changes_little(monkeypatch):
    exact = all_rows(run(clip(18), TrajectorySettings()))
    monkeypatch.setattr(memory, "LARGE_PIXELS", 0)
    errors = abs(all_rows(run(clip(18), TrajectorySettings())) - exact)
    assert 0 < errors[:, TrajectorySettings().columns["HOG"]].max() < 4e-5
    assert np.percentile(errors, 99) < 1e-4


def test_camera_motion_is_found_and_taken_out():
    steps = run(clip(18), TrajectorySettings())
    assert [step.number for step in steps] == list(range(1, 18))
    for step in steps:
        np.testing.assert_allclose(step.homography @ [60, 45, 1], [59, 45, 1], atol=0.15)
    shapes = all_rows(steps)[:, 10:40].reshape(-1, 15, 2)
    relative = (WALK - PAN) / np.hypot(*(WALK - PAN))
    np.testing.assert_allclose(np.median(shapes.sum(axis=1), axis=0), relative, atol=0.03)
    points = np.concatenate([step.points for step in steps])
    np.testing.assert_allclose(points.mean(axis=1), all_rows(steps)[:, 1:3], atol=1e-3)


def test_person_boxes_keep_a_large_figure_out_of_the_camera_motion():
    first, second = clip(2, height=200, width=240, side=180)

    def shift(people):
        frames = [Frame(0, first), Frame(1, second, people)]
        (step,) = extract(frames, 2, TrajectorySettings())
        return (step.homography @ [220, 100, 1])[:2] - [220, 100]

    np.testing.assert_allclose(shift(None), WALK, atol=0.3)
    np.testing.assert_allclose(shift(np.array([[6, 6, 200, 200]])), PAN, atol=0.3)


@pytest.mark.parametrize("keypoints", [None, "orb"])
def test_threads_change_nothing(keypoints):
    settings, asked = TrajectorySettings(length=5, keypoints=keypoints), itertools.count()
    alone = all_rows(run(clip(24), settings)).tobytes()
    assert alone
    assert all_rows(run(clip(24), settings, 4)).tobytes() == alone
    assert all_rows(run(clip(24), settings, lambda: 1 + next(asked) // 15)).tobytes() == alone


def test_stopping_early_ends_the_threads():
    before = threading.active_count()
    steps = extract(itertools.starmap(Frame, enumerate(clip(40))), 40, TrajectorySettings(), 3)
    next(steps)
    assert threading.active_count() > before
    steps.close()
    assert threading.active_count() == before


def test_blank_and_short_clips_give_no_rows():
    assert len(all_rows(run([np.full((40, 40), 9, np.uint8)] * 20, TrajectorySettings()))) == 0
    assert len(all_rows(run(clip(15), TrajectorySettings()))) == 0
    assert run(clip(1), TrajectorySettings()) == run([], TrajectorySettings()) == []


def test_frames_too_small_or_too_costly_are_refused():
    with pytest.raises(KcfError, match="smaller than the 32-pixel patch"):
        run([np.zeros((31, 100), np.uint8)], TrajectorySettings())
    with pytest.raises(OptionError, match="the limit is 32"):
        run([np.zeros((2160, 3840), np.uint8)], TrajectorySettings(length=200, pitch=1))


@pytest.mark.parametrize(
    "fields",
    [
        {"pitch": 0},
        {"length": 2.5},
        {"time_cells": 16},
        {"patch": 4, "cells": 5},
        {"cells": 16, "time_cells": 15},
        {"keypoints": "surf"},
        {"keypoints": "orb", "stabilize": False},
    ],
)
def test_impossible_options_are_refused(fields):
    with pytest.raises(OptionError):
        TrajectorySettings(**fields)


def test_parity_with_the_original(reference):
    tool = [
        sys.executable,
        reference / "tools" / "parity.py",
        "--kcf",
        f"'{sys.executable}' -m kcfcli",
    ]
    result = subprocess.run(tool, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
