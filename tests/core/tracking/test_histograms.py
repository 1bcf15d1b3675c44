import numpy as np

from kcfcli.core.tracking import histograms
from kcfcli.core.tracking.patches import as_planes, planes
from tests.core.tracking import twins
from tests.synthetic import texture

WEIGHTS = np.random.default_rng(0).random((2, 88, 96), np.float32) ** 4


def bins(image):
    light, redness, blueness = twins.opponents(image)
    return (
        256 * (16 * light).astype(int)
        + 16 * (15 * redness).astype(int)
        + (15 * blueness).astype(int)
    )


def probed_bins(image):
    """Return (4, rows, columns): the bins of the pixels that are read in each inner cell."""
    inner = bins(image)[4:-4, 4:-4]
    return np.array([inner[y::4, x::4] for y, x in enumerate(histograms.PROBES)])


def shares(image):
    """Return the histograms of the target and of its surroundings."""
    counts = np.array([np.bincount(bins(image).ravel(), w.ravel(), 4096) for w in WEIGHTS])
    return counts / counts.sum(axis=1, keepdims=True)


def test_matches_the_twin():
    first, second = texture(96, 88), texture(96, 88, seed=1)
    model = histograms.Histograms()
    model.learn(twins.to_patch(first, 1), as_planes(WEIGHTS), 1.0)
    model.learn(twins.to_patch(second, 1), as_planes(WEIGHTS), 0.25)
    target, background = 0.75 * shares(first) + 0.25 * shares(second)
    target += histograms.FIRST_SHARE * (shares(first)[0] - target)
    table = target / (target + background + 1e-4)
    by_pixel = model.by_pixel(twins.to_patch(second, 1))
    np.testing.assert_allclose(by_pixel, table[bins(second)], atol=1e-4)
    by_cell = model.by_cell(twins.to_patch(second, 4), planes(20, 22))
    np.testing.assert_allclose(by_cell[:, :22], table[probed_bins(second)].mean(axis=0), atol=1e-4)
