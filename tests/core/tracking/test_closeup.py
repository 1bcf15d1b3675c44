"""The kernels that look closely at one box, against plain NumPy."""

import numpy as np
import pytest

from kcfcli.core.tracking import closeup, locator, outline, signature
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.patches import Pixels, as_planes, planes
from kcfcli.core.tracking.scene import SceneModel
from tests.core.tracking import twins
from tests.synthetic import texture

IMAGE = texture(48, 48).astype(np.float32)
PATCH = twins.to_patch(IMAGE, 1)
LIKELIHOOD, COVER, CHANGE = np.random.default_rng(0).random((3, 48, 48), np.float32)
FOREGROUND = 2 * CHANGE - 1


def contrast(difference):
    blue, green, red = difference.transpose(2, 0, 1)
    return abs(blue + 2 * green + red) / 4 + abs(red - green) + abs(blue - (green + red) / 2)


def side_odds(colour, foreground, across, along):
    """Return the log odds for the right side."""
    cues = np.array([colour, foreground, across, along])[:, 14:34]
    threes = (cues[:2, :-2] + cues[:2, 1:-1] + cues[:2, 2:]) / 3
    profiles = np.vstack([cues.mean(axis=1), threes.max(axis=1)])
    bands = list(zip(outline.BANDS, outline.BANDS[1:], strict=False))
    return [
        (
            np.transpose([profiles[:, at + a : at + b].mean(axis=1) for a, b in bands])
            * outline.WEIGHTS
        ).sum()
        for at in range(24 + outline.NEAREST, 25 + outline.FARTHEST)
    ]


def test_the_outline_matches_its_twin():
    padded = np.pad(IMAGE, ((1, 1), (1, 1), (0, 0)), "edge")
    gx, gy = (
        contrast(padded[1:-1, :-2] - padded[1:-1, 2:]),
        contrast(padded[:-2, 1:-1] - padded[2:, 1:-1]),
    )
    gx[:, [0, -1]] = 0
    knee = (gx + gy)[16:32, 16:32].mean() / 2 + 3
    colour = np.minimum(LIKELIHOOD / (LIKELIHOOD[16:32, 16:32].mean() + 0.1), 1.2)
    wide = np.array([colour, FOREGROUND, gx / (gx + knee), gy / (gy + knee)])
    tall = wide[[0, 1, 3, 2]].transpose(0, 2, 1)
    expected = [side_odds(*cues) for cues in (wide[..., ::-1], wide, tall[..., ::-1], tall)]
    odds = outline.Outline()(PATCH, as_planes(LIKELIHOOD), as_planes(FOREGROUND))
    np.testing.assert_allclose(odds, expected, atol=1e-3)


@pytest.mark.parametrize("box", [(50, 40, 30, 50), (45, 35, 52, 44), (56, 46, 30, 28)])
def test_the_outline_leads_a_box_to_a_plain_object(box):
    frame, true, box = texture(140, 120) // 8 + 40, Box(50, 40, 40, 40), Box(*box)
    frame[40:80, 50:90] = texture(40, 40, 1) // 3 + (30, 60, 160)
    scene = SceneModel(Pixels.of(frame)).scene(Pixels.of(frame))
    look = closeup.Closeup(scene, box)
    for _ in range(8):
        box = outline.moved(box, outline.offsets(look.examine(scene, box, (), True).odds))
    assert box.overlap(true) > 0.8


def test_the_signature_matches_its_twin():
    light, redness, blueness = twins.opponents(IMAGE)
    values = np.array([np.sqrt(light), redness, blueness])[:, 14:34, 16:32] * (signature.BINS - 1)
    shares = np.maximum(1 - abs(values[..., None] - np.arange(signature.BINS)), 0)
    weighted = shares * COVER[14:34, 16:32, None]
    counts = weighted.reshape(3, signature.STRIPES, -1, signature.BINS).sum(axis=2)
    expected = np.sqrt(counts / counts.sum()).transpose(1, 2, 0).ravel()
    np.testing.assert_allclose(signature.signature(PATCH, as_planes(COVER)), expected, atol=1e-4)


def test_the_weights_and_the_running_mean_match_their_twins():
    weights, (target, ring) = planes(2, 48, 48), closeup.REGIONS
    layers = as_planes(np.array([FOREGROUND, COVER]))
    means = closeup._weigh(closeup.REGIONS, layers, as_planes(LIKELIHOOD), weights)
    free = np.maximum(1 - COVER, 0.05) * (1 + 0.9 * np.minimum(FOREGROUND, 0))
    np.testing.assert_allclose(weights, [target * free, ring], atol=1e-6)
    colour = np.average(LIKELIHOOD, weights=target) - np.average(LIKELIHOOD, weights=ring)
    assert means == pytest.approx((colour, np.average(FOREGROUND, weights=target)), abs=1e-5)
    mean, mixed = twins.to_patch(IMAGE[::-1], 1), planes(3, 48, 1, 48)
    closeup._mix(mean, PATCH, 0.25, mixed)
    np.testing.assert_allclose(mixed, 0.75 * mean + 0.25 * PATCH, atol=1e-3)


def test_muting_matches_its_twin():
    foreground, cover, colours = (each[:30, :32] for each in (FOREGROUND, COVER, LIKELIHOOD))
    features, likelihood = as_planes(np.ones((2, 30, 32))), as_planes(colours)
    locator._mute(as_planes(np.array([foreground, cover])), likelihood, features)
    gain = 1 - locator.BACKGROUND_MUTING * np.maximum(-foreground, 0)
    gain *= 1 - locator.COVER_MUTING * cover
    np.testing.assert_allclose(likelihood, colours * gain, atol=1e-6)
    gain *= 1 - locator.COLOUR_MUTING * np.maximum(1 - 2 * colours * gain, 0)
    np.testing.assert_allclose(features, [gain, gain], atol=1e-6)
