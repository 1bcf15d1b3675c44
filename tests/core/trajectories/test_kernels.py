import cv2
import numpy as np
import pytest

from kcfcli.core.lanes import padded
from kcfcli.core.trajectories import camera, keypoints
from kcfcli.core.trajectories.corners import CornerFinder
from kcfcli.core.trajectories.expansion import COEFFICIENTS, Expander
from kcfcli.core.trajectories.flow import FlowSolver
from kcfcli.core.trajectories.histograms import CELL, Describer, descriptor_order
from kcfcli.core.trajectories.pyramid import new_pyramid, plan_levels, view_level
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.trajectories.stabilisation import Stabiliser
from tests.core.trajectories import plain

# Widths on, just past and just short of a multiple of 16, and levels smaller than any filter.
SIZES = [(64, 96, 32), (75, 49, 16), (41, 127, 8), (9, 13, 1)]


def plan(height, width, patch, **fields):
    settings = TrajectorySettings(patch=patch, **{"cells": 1, **fields})
    return plan_levels(height, width, settings), settings


def pyramid_of(images, levels, dtype):
    pyramid = new_pyramid(levels, len(images[0]), dtype)
    for k, image in enumerate(images):
        view_level(pyramid, k)[:] = image
    return pyramid


def framed(grey):
    return view_level(pyramid_of([[grey]], plan(*grey.shape, 1, levels=1)[0], np.uint8), 0)[0]


def expand(grey, levels):
    expansion = new_pyramid(levels, COEFFICIENTS)
    Expander(levels).expand(framed(grey), expansion)
    return expansion


def test_levels_follow_the_originals_rounding():
    levels, _ = plan(256, 340, 32)
    assert levels.shapes[:, 1].tolist() == [340, 240, 170, 120, 85, 60, 43]
    assert [f"{scale:f}" for scale in levels.scales[5:]] == ["5.656854", "7.999999"]
    assert len(plan(480, 640, 32)[0].scales) == 8
    assert len(plan(480, 640, 32, levels=3)[0].scales) == 3


@pytest.mark.parametrize(("height", "width", "patch"), SIZES)
def test_expansion(height, width, patch):
    grey, (levels, _) = plain.texture(height, width), plan(height, width, patch)
    expansion = expand(grey, levels)
    for k, (scale, shape) in enumerate(zip(*levels, strict=True)):
        expected = plain.expansion(grey, scale, shape)
        np.testing.assert_allclose(view_level(expansion, k), expected, atol=5e-4)


@pytest.mark.parametrize(("height", "width", "patch"), SIZES)
def test_flow(height, width, patch):
    previous, (levels, _) = plain.texture(height, width), plan(height, width, patch)
    # The halves move apart, so that some blocks are sampled by window and others lane by lane.
    current = np.roll(previous, (1, -2), (0, 1))
    current[:, width // 2 :] = np.roll(previous, (-2, 3), (0, 1))[:, width // 2 :]
    flow = new_pyramid(levels, 2)
    FlowSolver(levels).solve(expand(previous, levels), expand(current, levels), flow)
    for k, expected in enumerate(plain.flows(previous, current, levels)):
        np.testing.assert_allclose(view_level(flow, k), expected, atol=2e-3)


@pytest.mark.parametrize("width", range(81, 97, 3))
def test_flow_does_not_depend_on_what_came_before(width):
    """Otherwise the output would depend on which thread takes which frames."""
    levels, _ = plan(64, width, 8)
    first, other = plain.texture(64, width), plain.texture(64, width, 5)
    expander, solver, flows = Expander(levels), FlowSolver(levels), []
    for _ in range(2):
        for pair in (first, np.roll(first, 1, 1)), (other, first):
            expansions = [new_pyramid(levels, COEFFICIENTS) for _ in pair]
            for grey, expansion in zip(pair, expansions, strict=True):
                expander.expand(framed(grey), expansion)
            flows.append(new_pyramid(levels, 2))
            solver.solve(*expansions, flows[-1])
    np.testing.assert_array_equal(flows[0].memory, flows[2].memory)


def stabiliser_for(levels):
    """Return a function that gives the stabilised flow, the whole second one and the first."""
    expander, solver = Expander(levels), FlowSolver(levels)
    stabiliser = Stabiliser(levels, expander, solver)

    def stabilise(previous, current, homography):
        first, (raw, out, whole) = expand(previous, levels), (new_pyramid(levels, 2) for _ in "123")
        solver.solve(first, expand(current, levels), raw)
        stabiliser.stabilise(framed(previous), framed(current), first, raw, homography, out)
        warped = plain.warp(previous, current, homography)
        FlowSolver(levels).solve(first, expand(warped, levels), whole)
        return [
            [view_level(each, k) for k in range(len(levels.scales))] for each in (out, whole, raw)
        ]

    return stabilise


def shift(x, y):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def still_scene(height, width, left, noise, seed=0):
    """Two frames, between which a square that starts at column `left` moves 2 pixels right."""
    random, square = np.random.default_rng(seed), plain.texture(30, 30, seed + 1)
    for x in (left, left + 2):
        frame = plain.texture(height, width, seed, blur=2.5).astype(float)
        frame[35:65, x : x + 30] = square
        yield np.clip(frame + random.normal(0, noise, frame.shape), 0, 255).astype(np.uint8)


@pytest.mark.parametrize(("height", "width", "patch"), SIZES)
def test_a_moving_camera_gets_the_whole_second_flow(height, width, patch):
    previous, stabilise = (
        plain.texture(height, width),
        stabiliser_for(plan(height, width, patch)[0]),
    )
    for got, whole, _ in zip(
        *stabilise(previous, np.roll(previous, 2, 1), shift(1.5, 0)), strict=True
    ):
        np.testing.assert_array_equal(got, whole)


@pytest.mark.parametrize(
    ("left", "noise", "jitter", "region"),
    [
        pytest.param(60, 2, 1 / 16, np.s_[38:62, 63:87], id="what moves loses the camera's motion"),
        pytest.param(0, 2, 0, np.s_[35:65, :8], id="motion at the border is computed again"),
        pytest.param(60, 0, 1 / 4, np.s_[10:25, 10:140], id="so is what only the warp changes"),
    ],
)
def test_a_still_camera_gets_nearly_the_second_flow(left, noise, jitter, region):
    stabilise = stabiliser_for(plan(100, 150, 32)[0])
    got, whole, raw = stabilise(*still_scene(100, 150, left, noise), shift(jitter, 0))
    errors, uncorrected = (abs(flow[0] - whole[0]).max(axis=0) for flow in (got, raw))
    assert errors[region].mean() < uncorrected[region].mean() / 5
    assert errors.any(), "every tile was computed again"


@pytest.mark.parametrize(("height", "width", "patch"), [(100, 127, 8), (103, 145, 32)])
def test_the_stabilised_flow_does_not_depend_on_what_came_before(height, width, patch):
    stabilise, flows = stabiliser_for(plan(height, width, patch)[0]), []
    for _ in range(2):
        scene = [frame[:height, :width] for frame in still_scene(103, 145, 0, 2)]
        flows.append(stabilise(*scene, shift(0.1, 0))[0])
        stabilise(scene[0][::-1], scene[1], shift(3, 1))
    for first, again in zip(*flows, strict=True):
        np.testing.assert_array_equal(first, again)


def measure_corners(grey, levels, pitch):
    pyramid = pyramid_of([[image] for image in plain.greys(grey, levels)], levels, np.uint8)
    finder, strength = CornerFinder(levels, pitch), padded(grey.shape)
    return finder, strength, finder.measure(pyramid, strength)


@pytest.mark.parametrize(("height", "width", "patch"), SIZES)
@pytest.mark.parametrize("pitch", [1, 5])
def test_corner_strength_and_seeds(height, width, patch, pitch):
    grey, (levels, _) = plain.texture(height, width), plan(height, width, patch)
    grey[: height // 2, : width // 2] = 7
    _, strength, seedable = measure_corners(grey, levels, pitch)
    np.testing.assert_allclose(strength, plain.strength(grey), atol=1e-7)
    expected = []
    for corner in map(plain.strength, plain.greys(grey, levels)):
        rows, columns = np.array(corner.shape) // pitch
        grid = corner[pitch // 2 :: pitch, pitch // 2 :: pitch][:rows, :columns]
        expected.extend(grid.ravel() > 0.001 * corner.max() + 1e-12)
    np.testing.assert_array_equal(seedable, expected)


@pytest.mark.parametrize("size", [(70, 90), (240, 320)])
def test_strongest_corners_are_opencvs(size):
    grey = plain.texture(*size)
    finder, strength, _ = measure_corners(grey, plan(*size, 32)[0], 5)
    mask = padded(size, np.uint8)
    camera.draw_mask(np.array([[10.5, -4, 40.9, 30]]), mask)
    assert np.argwhere(mask == 0)[[0, -1]].tolist() == [[0, 11], [30, 40]]
    expected = cv2.goodFeaturesToTrack(grey, 1000, 0.001, 3, mask=mask.copy()).reshape(-1, 2)
    for _ in range(2):
        assert sorted(finder.strongest(strength, mask).tolist()) == sorted(expected.tolist())


def test_warp():
    previous, current = plain.texture(60, 83, 1), plain.texture(60, 83, 2)
    homography = np.array([[1.02, 0.03, -4.3], [-0.02, 0.99, 3.6], [1e-4, -2e-4, 1]])
    warped = framed(previous)
    camera.warp_back(framed(previous), framed(current), homography, warped)
    difference = warped.astype(int) - plain.warp(previous, current, homography)
    # Float32 may round a position on the very boundary to the neighbouring 1/32 pixel.
    assert np.abs(difference).max() <= 1
    assert np.count_nonzero(difference) <= 5


@pytest.mark.parametrize(("patch", "cells"), [(32, 2), (25, 3), (7, 1), (8, 8)])
@pytest.mark.parametrize("count", [3, 200])
def test_histograms(patch, cells, count):
    random = np.random.default_rng(count)
    levels, settings = plan(70, 113, patch, cells=cells, levels=3)
    greys = plain.greys(plain.texture(70, 113), levels)
    flows = [random.normal(0, 0.5, (2, *shape)).astype(np.float32) for shape in levels.shapes]
    on_level = random.integers(0, len(greys), count)
    points = (random.random((count, 2)) * levels.shapes[on_level, ::-1]).astype(np.float32)
    grey = pyramid_of([[image] for image in greys], levels, np.uint8)
    flow = pyramid_of(flows, levels, np.float32)

    described = np.full((count, cells**2 * CELL), np.nan, np.float32)
    Describer(levels, settings).describe(grey, flow, points, on_level, 1.0, described)

    votes = [plain.votes(*images) for images in zip(greys, flows, strict=True)]
    for got, point, k in zip(described, points, on_level, strict=True):
        expected = np.concatenate(plain.describe(votes[k], point, settings))
        shares = got[np.concatenate(descriptor_order(cells))] ** 2
        np.testing.assert_allclose(shares, expected**2, atol=1e-4)


@pytest.mark.parametrize("method", ["orb", "sift"])
def test_keypoints_follow_a_shift(method):
    grey, mask = plain.texture(160, 200, blur=2.5), np.ones((160, 200), np.uint8)
    found = [
        keypoints.detect(image, mask, method) for image in (grey, np.roll(grey, (3, -7), (0, 1)))
    ]
    matches = keypoints.keypoint_matches(*found)
    assert matches.shape[1] > 50
    np.testing.assert_allclose(np.median(matches[2:] - matches[:2], axis=1), [-7, 3], atol=0.2)
    nothing = keypoints.detect(grey, 0 * mask, method)
    assert keypoints.keypoint_matches(nothing, found[0]).shape == (4, 0)
