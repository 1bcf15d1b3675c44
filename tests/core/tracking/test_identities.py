"""Each box stays on its own target, on generated scenes in which it could easily not."""

import copy
import pickle

import cv2
import numpy as np
import pandas as pd
import pytest

import kcfcli
from kcfcli.core.errors import OptionError
from kcfcli.core.tracking.scores import overlaps
from kcfcli.core.tracking.settings import METHODS
from tests.running import boxes_of
from tests.synthetic import Scene, line, texture

SEEDS = range(3)
EITHER = pytest.mark.parametrize("online", [False, True], ids=["hindsight", "online"])


def stage(paths, skins, length, seed, camera=0):
    """Return frames in which objects with the given pictures move. Later ones are in front."""
    frames = list(Scene(240, 140, length, camera=camera, seed=seed))
    for number, frame in enumerate(frames):
        for path, skin in zip(paths, skins, strict=True):
            if box := path(number):
                move = np.float32([[1, 0, box[0]], [0, 1, box[1]]])
                cv2.warpAffine(skin, move, (240, 140), frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frames


def skin(seed, tint=(1, 0.6, 0.3), size=(24, 48)):
    return (texture(*size, 50 + seed) * tint).astype(np.uint8)


def overlap(table, id, path):
    rows = table[table["id"] == id]
    truth = np.array([path(frame) or (np.nan,) * 4 for frame in rows["frame"]], float)
    return pd.Series(np.nan_to_num(overlaps(boxes_of(rows), truth)), rows["frame"])


def statuses(table, id=1):
    return table[table["id"] == id].set_index("frame")["status"]


def keys(*rows):
    rows = [(id, frame, *box, *(status or ["tracked"])) for id, frame, box, *status in rows]
    return pd.DataFrame(rows, columns=["id", "frame", *"xywh", "status"])


@EITHER
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("marked", [2, 1], ids=["both marked", "one a stranger"])
def test_two_look_alikes_cross(seed, marked, online):
    paths = [line((30, 44, 24, 48), (3, 0)), line((186, 50, 24, 48), (-3, 0))]
    frames = stage(paths, [skin(seed)] * 2, 52, seed, camera=seed / 2)
    table = kcfcli.track(frames, [path(0) for path in paths[:marked]], online=online)
    for id, path in enumerate(paths[:marked], 1):
        on_target, status = overlap(table, id, path), statuses(table, id)
        assert on_target[status != "lost"].min() > 0.25
        assert on_target[40:].min() > 0.7
        assert online or "lost" not in set(status)


@EITHER
@pytest.mark.parametrize("seed", SEEDS)
def test_a_pole_does_not_take_the_box(seed, online):
    walk, pole = line((30, 44, 24, 48), (2.5, 0.2)), line((105, 0, 36, 140), (0, 0))
    frames = stage([walk, pole], [skin(seed), skin(9, (0.8, 0.8, 0.8), (36, 140))], 70, seed)
    table = kcfcli.track(frames, walk(0), online=online)
    on_target, status = overlap(table, 1, walk), statuses(table)
    assert set(status[31:35]) == {"lost" if online else "interpolated"}
    assert on_target[status != "lost"].min() > 0.3
    assert set(status[50:]) == {"tracked"}


@EITHER
@pytest.mark.parametrize("seed", SEEDS)
def test_a_target_leaves_as_a_stranger_enters(seed, online):
    leaving, entering = line((150, 44, 24, 48), (4, 0)), line((330, 50, 24, 48), (-4, 0))
    frames = stage([leaving, entering], [skin(seed), skin(seed + 5, (0.9, 0.6, 0.4))], 70, seed)
    status = statuses(kcfcli.track(frames, leaving(0), online=online))
    assert set(status[:15]) == {"tracked"}
    assert set(status[24:]) == {"lost"}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_part_is_followed_with_its_whole(seed):
    whole, part = line((30, 30, 40, 80), (3, 0.3)), line((38, 34, 22, 22), (3, 0.3))
    frames = stage([whole], [skin(seed, size=(40, 80))], 40, seed, camera=1)
    table = kcfcli.track(frames, [whole(0), part(0)])
    assert set(table["status"]) == {"tracked"}
    assert min(overlap(table, 1, whole).min(), overlap(table, 2, part).min()) > 0.6


def test_one_object_never_carries_two_ids():
    path = line((30, 44, 24, 48), (3, 0))
    table = kcfcli.track(stage([path], [skin(0)], 40, 0), keys((1, 0, path(0)), (2, 15, path(15))))
    assert table[table["status"] != "lost"].groupby("frame").size().tolist() == [1] * 40
    assert overlap(table, 2, path).min() > 0.7


def test_a_later_box_repairs_the_frames_before_it():
    def path(n):  # It changes its place and its look at once.
        return (20 + n, 10, 24, 48) if n < 15 else (150 + n, 80, 24, 48)

    paths = [lambda n: path(n) if n < 15 else None, lambda n: path(n) if n >= 15 else None]
    frames = stage(paths, [skin(0), skin(1, (0.3, 1, 0.6))], 40, 0)
    marks = keys((1, 0, path(0)), (1, 39, path(39)))
    assert set(statuses(kcfcli.track(frames, marks, online=True))[15:39]) == {"lost"}
    table = kcfcli.track(frames, marks)
    assert overlap(table, 1, path).min() > 0.7
    assert set(table["status"]) == {"tracked"}


@pytest.mark.parametrize("method", METHODS)
def test_backward_and_a_lost_row(method):
    path = line((30, 44, 24, 48), (3, 0))
    frames = stage([path], [skin(0)], 40, 0)
    marks = keys((1, 15, path(15)), (1, 20, path(20), "lost"), (1, 30, path(30)))
    table = kcfcli.track(frames, marks, backward=True, method=method)
    assert statuses(table).tolist() == ["tracked"] * 20 + ["lost"] * 10 + ["tracked"] * 10
    assert overlap(table, 1, path)[statuses(table) != "lost"].min() > 0.7
    table = kcfcli.track(frames, path(15), start=15, backward=True, method=method)
    assert overlap(table, 1, path)[range(40)].min() > 0.7
    with pytest.raises(OptionError, match="reads the video twice"):
        kcfcli.track(iter(frames), path(0), backward=True)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_a_copy_of_a_tracker_goes_on_alike(method, duplicate):
    path = line((30, 44, 24, 48), (3, 0), hidden=range(10, 16))
    first, *rest = stage([path], [skin(0)], 24, 0)
    tracker = kcfcli.Tracker(first, path(0), method)
    tracker.update(rest[0])
    other = duplicate(tracker)
    assert [other.update(frame) for frame in rest[1:]] == list(map(tracker.update, rest[1:]))


def test_a_thousand_targets_are_the_limit_unless_some_have_ended():
    frames, box = [texture(64, 64)] * 3, (9, 9, 20, 20)
    with pytest.raises(OptionError, match="over 1,000 targets at frame 0"):
        kcfcli.track(frames, [box] * 1001)
    rows = [
        (id, id // 600 + k, box, s) for id in range(1200) for k, s in enumerate(["tracked", "lost"])
    ]
    assert kcfcli.track(frames, keys(*rows), method="classic")["id"].nunique() == 1200
