import cv2
import numpy as np
import pytest

from kcfcli.core.lanes import padded
from kcfcli.core.trajectories.extractor import Frame
from kcfcli.core.trajectories.shots import mark_cuts
from kcfcli.core.trajectories.shrinking import Shrinker
from tests.core.trajectories import plain
from tests.synthetic import Scene, grey_frames


@pytest.mark.parametrize(("source", "small"), [((48, 75), (11, 20)), ((9, 12), (24, 32))])
def test_a_small_pixel_is_the_mean_of_its_area(source, small):
    grey, out = plain.texture(*source), padded(small, np.uint8)
    Shrinker(source, small).shrink(grey, out)
    fine = np.kron(grey, np.ones(small)).reshape(small[0], source[0], small[1], source[1])
    np.testing.assert_allclose(out, fine.mean(axis=(1, 3)), atol=0.501)


def shot(seed, length=8, camera=1):
    return grey_frames(Scene(96, 72, length, camera=camera, seed=seed))


def cuts(greys):
    marked = list(mark_cuts(Frame(*each) for each in enumerate(greys)))
    assert [frame.number for frame, _ in marked] == list(range(len(greys)))
    return [frame.number for frame, is_cut in marked if is_cut]


def test_cuts_are_found_up_to_the_ends():
    assert cuts(shot(0, 1) + shot(1) + shot(2) + shot(3, 1)) == [1, 9, 17]
    assert cuts([grey // 6 for grey in shot(1) + shot(2)]) == [8]
    assert cuts([]) == cuts(shot(0, 1)) == []


def test_fast_motion_repeated_frames_and_flashes_are_no_cuts():
    assert cuts(shot(0, 20, camera=12)) == []
    assert cuts([grey for grey in shot(0, camera=8) for _ in range(3)]) == []
    flashed = shot(0, 12)
    flashed[5] = np.full_like(flashed[5], 255)
    assert cuts(flashed) == []


@pytest.mark.parametrize("factor", [3, 4, 6])
def test_a_whole_factor_gives_opencvs_bytes(factor):
    """The lines of --max-side rest on them, and one grey level can change which tracks exist."""
    grey = np.random.default_rng(0).integers(0, 256, (45 * factor, 80 * factor), np.uint8)
    small = padded((45, 80), np.uint8)
    Shrinker(grey.shape, small.shape).shrink(grey, small)
    np.testing.assert_array_equal(small, cv2.resize(grey, (80, 45), interpolation=cv2.INTER_AREA))
