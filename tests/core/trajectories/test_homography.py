import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.trajectories.homography import fit_homography

CORNERS = np.array([[[0, 0], [640, 0], [640, 480], [0, 480]]], np.float32)


def scene(seed, count, outliers, noise):
    random = np.random.default_rng(seed)
    moved = CORNERS + random.uniform(-20, 20, CORNERS.shape).astype(np.float32)
    truth = cv2.getPerspectiveTransform(CORNERS, moved)
    points = random.uniform(0, (640, 480), (1, count, 2))
    targets = cv2.perspectiveTransform(points, truth)[0] + random.normal(0, noise, (count, 2))
    targets[:outliers] += random.choice([-1, 1], (outliers, 2)) * random.uniform(
        3, 30, (outliers, 2)
    )
    return truth, np.hstack([points[0], targets]).T


def gap(first, second):
    mapped = [cv2.perspectiveTransform(CORNERS, each) for each in (first, second)]
    return np.abs(mapped[0] - mapped[1]).max()


@given(st.integers(0, 10_000), st.integers(100, 1000), st.floats(0, 0.6))
def test_recovers_a_map_among_outliers(seed, count, share):
    truth, matches = scene(seed, count, int(share * count), noise=0)
    assert gap(fit_homography(matches, 640), truth) < 0.02


def test_refines_to_opencvs_least_squares():
    gaps = []
    for seed in range(50):
        _, matches = scene(seed, 500, 0, noise=0.01)
        expected, _ = cv2.findHomography(matches[:2].T, matches[2:].T)
        gaps.append(gap(fit_homography(matches, 640), expected))
    # Now and then the best sample misses a few matches, and the two fit different sets.
    assert np.percentile(gaps, 90) < 3e-4


def test_too_little_support_gives_the_identity():
    for count, outliers in [(50, 0), (60, 35), (0, 0)]:
        matches = scene(1, 60, outliers, 0)[1][:, :count]
        np.testing.assert_array_equal(fit_homography(matches, 640), np.eye(3))
    truth, matches = scene(1, 51, 25, 0)
    assert gap(fit_homography(matches, 640), truth) < 0.02


def test_matches_in_a_line_give_the_identity():
    x = np.arange(100.0)
    np.testing.assert_array_equal(
        fit_homography(np.array([x, 2 * x, x + 1, 2 * x]), 640), np.eye(3)
    )
