import cv2
import numpy as np
import pytest

from kcfcli.core.lanes import aligned_zeros, padded
from kcfcli.core.trajectories.extractor import Frame
from kcfcli.core.trajectories.grid import camera, extractor
from kcfcli.core.trajectories.grid.cells import VALUES, CellVoter
from kcfcli.core.trajectories.grid.patches import PatchDescriber, Units
from kcfcli.core.trajectories.settings import TrajectorySettings
from tests.core.trajectories import plain
from tests.synthetic import Scene, grey_frames, line

FAST = TrajectorySettings(preset="fast")
BOX = (60, 50, 90, 80)


def with_margins(array):
    copy = padded(array.shape, array.dtype)
    copy[:] = array
    return copy


def steps_of(scene, settings=FAST, people=None):
    frames = [Frame(n, grey, people) for n, grey in enumerate(grey_frames(scene))]
    return list(extractor.extract(frames, len(frames), settings))


def rows_of(*arguments):
    return np.concatenate([step.rows for step in steps_of(*arguments)])


def test_rows_are_the_votes_of_their_patches():
    side, shape, gain, cell = 5, (35, 45), 2, np.array([12.0, 10.0])
    random = np.random.default_rng(0)
    greys = [plain.texture(*shape, seed) for seed in range(6)]
    flows = random.normal([[[0.5]], [[-0.2]]], 1, (6, 2, *shape)).astype(np.float32)
    voter, describer = CellVoter(*shape, side), PatchDescriber(7, 9, Units(*cell, side, gain))
    for first in (0, 2, 4):
        cells = aligned_zeros((7, 9, VALUES))
        for pair in range(2):
            voter.vote(*map(with_margins, (greys[first + pair], flows[first + pair])), pair, cells)
        describer.add(cells)
    rows, points = describer.describe()
    assert len(rows) > 15

    votes = [plain.votes(*each) for each in zip(greys, flows, strict=True)]
    for row, path in zip(rows, points, strict=True):
        block = round(row[6] * 32 / np.sqrt(cell.prod()) / 2) * side
        centre = row[7:9] * shape[::-1]
        np.testing.assert_allclose(row[1:3], centre / side * cell - 0.5, atol=1e-3)
        patch = TrajectorySettings(patch=2 * block)
        over_time = [
            plain.describe([a + b for a, b in zip(*votes[t : t + 2], strict=True)], centre, patch)
            for t in (0, 2, 4)
        ]
        expected = np.concatenate([cell for kind in zip(*over_time, strict=True) for cell in kind])
        np.testing.assert_allclose(row[40:], expected, atol=1e-3)

        left, top = np.rint(centre).astype(int) - block
        inside = flows[..., top : top + 2 * block, left : left + 2 * block]
        moves = inside.mean(axis=(2, 3)) / gain / side * cell
        np.testing.assert_allclose(np.diff(path, axis=0), moves, atol=1e-3)
        np.testing.assert_allclose(row[1:5], [*path.mean(axis=0), *path.std(axis=0)], atol=1e-3)
        finer = np.diff([np.interp(np.linspace(0, 6, 16), range(7), axis) for axis in path.T]).T
        assert row[5] == pytest.approx(np.hypot(*finer.T).sum(), abs=1e-3)
        np.testing.assert_allclose(row[10:40], finer.ravel() / row[5], atol=1e-3)


def test_the_fit_ignores_what_moves_by_itself_and_what_is_flat():
    grey, affine = plain.texture(60, 83), np.array([[0.01, -0.02, 1.5], [0.02, 0.005, -0.7]])
    y, x = np.mgrid[:60, :83]
    field = np.tensordot(affine, [x, y, np.ones_like(x)], 1).astype(np.float32)
    flow, found = with_margins(field), np.empty((2, 3), np.float32)
    grey[:25], flow[:, :23] = 100, 0
    flow[:, 35:50, 10:35] += 2
    expected = np.pad(3 * (flow - field)[:, 3:-3, 3:-3], [(0, 0), (3, 3), (3, 3)])
    camera.fit_affine(with_margins(grey), flow, with_margins(np.ones_like(grey)), found)
    camera.subtract(flow, found, 3.0)
    np.testing.assert_allclose(flow, expected, atol=3 * 0.01)  # a hundredth of a pixel


def test_rows_follow_an_object_and_not_the_camera():
    scene = Scene(320, 240, 9, [line(BOX, (6, 0))], camera=4, seed=1)
    steps = steps_of(scene)
    assert [step.number for step in steps if len(step.rows)] == [6, 8]
    corners = np.array([[[0, 0], [319, 0], [0, 239], [319, 239]]], float)
    for step in steps:
        maps = step.homography, scene.homography(step.number)
        found, true = (cv2.perspectiveTransform(corners, each) for each in maps)
        assert np.abs(found - true).max() < 0.6
    rows = steps[5].rows
    briskest = rows[rows[:, 5].argmax()]
    assert (np.abs(briskest[1:3] - (60 + 18 + 45, 50 + 40)) < (45, 40)).all()
    background = sum(scene.homography(n) @ (123, 90, 1) - (123, 90, 1) for n in range(1, 7))
    own = np.array([36, 0]) - background[:2]
    np.testing.assert_allclose(briskest[5] * briskest[10:40].reshape(-1, 2).sum(0), own, atol=4)
    assert np.median(np.abs(rows[:, 1:3] - (123, 90)), axis=0).max() < 50


def test_a_still_scene_gives_no_rows_and_a_pan_gives_them_only_unstabilised():
    assert not len(rows_of(Scene(160, 120, 7)))
    pan = Scene(160, 120, 7, camera=3)
    raw = rows_of(pan, TrajectorySettings(preset="fast", stabilize=False))
    assert len(raw) > 100
    assert rows_of(pan)[:, 5].max(initial=0) < raw[:, 5].min() / 5


def test_a_horizon_under_noise_stays_still():
    y, x = np.mgrid[:240, :320]
    scene, random = np.where(y < 110 + x / 40, 245, 40), np.random.default_rng(0)
    frames = [Frame(n, random.normal(scene, 2).astype(np.uint8)) for n in range(7)]
    *_, last = extractor.extract(frames, 7, FAST)
    assert last.rows[:, 3:5].max(initial=0) < 1


def test_people_are_kept_out_of_the_cameras_motion():
    scene = Scene(320, 240, 2, [line((60, 0, 200, 240), (3, 0))])
    [misled], [masked] = steps_of(scene), steps_of(scene, FAST, np.array([[45, 0, 280, 240.0]]))
    assert (misled.homography @ (160, 120, 1))[0] > 162
    assert (masked.homography @ (160, 120, 1))[0] == pytest.approx(160, abs=0.5)


@pytest.mark.parametrize("size", [(32, 32), (33, 400), (700, 40), (641, 361)])
def test_any_shape_gives_the_same_rows_whatever_came_before(size):
    width, height = size
    path = line((width / 4, height / 4, width / 3, height / 3), (width / 60, height / 90))
    extractor._stock.cache_clear()
    first = rows_of(Scene(*size, 19, [path]))
    rows_of(Scene(*size, 9, [path], camera=3, seed=5))
    assert len(first)
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(rows_of(Scene(*size, 19, [path])), first)
