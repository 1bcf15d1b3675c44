import numpy as np

from kcfcli.core.tracking import histograms
from kcfcli.core.tracking.patches import planes
from tests.core.tracking import twins
from tests.synthetic import texture

HEIGHT, WIDTH, ROW, COLUMN = 5.2, 7.5, 9.3, 8.6


def bins(image):
    blue, green, red = image.astype(np.float32).transpose(2, 0, 1)
    light = (blue + red + 2 * green) / 4
    differences = np.array([red - green, blue - (red + green) / 2])
    knee = histograms.MUTED * (light + 64) / 192
    redness, blueness = (7.5 * (differences / (abs(differences) + knee) + 1)).astype(int)
    return 256 * (light // 16).astype(int) + 16 * redness + blueness


def probed_bins(image):
    """Return (4, rows, columns): the bins of the pixels that are read in each inner cell."""
    inner = bins(image)[4:-4, 4:-4]
    return np.array([inner[y::4, x::4] for y, x in enumerate(histograms.PROBES)])


def shares(image):
    """Return the histograms of the target and of its ring."""
    probed = probed_bins(image)
    y, x = np.indices(probed.shape[1:])
    down, across = abs(y - ROW) / (HEIGHT / 2 + 0.3), abs(x - COLUMN) / (WIDTH / 2 + 0.3)
    ring = histograms.SURROUND * (HEIGHT + WIDTH) / 2
    near = (abs(y - ROW) < HEIGHT / 2 + ring + 1) & (abs(x - COLUMN) < WIDTH / 2 + ring + 1)
    weights = np.maximum(1 - down**2 - across**2, 0), near & (np.maximum(down, across) > 1)
    counts = np.array([np.bincount(probed.ravel(), np.tile(w.ravel(), 4), 4096) for w in weights])
    return counts / counts.sum(axis=1, keepdims=True)


def test_matches_the_twin():
    first, second = texture(96, 88), texture(96, 88, seed=1)
    model = histograms.Histograms(HEIGHT, WIDTH)
    model.learn(twins.to_patch(first, 4), ROW, COLUMN, 1)
    model.learn(twins.to_patch(second, 4), ROW, COLUMN, 0.25)
    target, background = 0.75 * shares(first) + 0.25 * shares(second)
    target += histograms.FIRST_SHARE * (shares(first)[0] - target)
    table = target / (target + background + 1e-4)
    by_pixel = model.by_pixel(twins.to_patch(second, 1))
    np.testing.assert_allclose(by_pixel, table[bins(second)], atol=1e-4)
    by_cell = model.by_cell(twins.to_patch(second, 4), planes(20, 22))
    np.testing.assert_allclose(by_cell[:, :22], table[probed_bins(second)].mean(axis=0), atol=1e-4)
