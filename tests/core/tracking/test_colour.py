import numpy as np

from kcfcli.core.tracking import colour
from kcfcli.core.tracking.patches import planes
from tests.core.tracking import twins

IMAGE = np.random.default_rng(0).integers(0, 256, (28, 80, 3))


def test_luma_matches_the_twin():
    out = planes(1, 28, 80)
    colour.luma(twins.to_patch(IMAGE, 1), out)
    np.testing.assert_allclose(out[0], IMAGE @ [0.114, 0.587, 0.299] / 255 - 0.5, atol=1e-6)


def test_palette_shares_match_the_twin():
    out = planes(len(colour.PALETTE), 5, 18)
    colour.palette_shares(twins.to_patch(IMAGE, 4), out)
    distances = ((twins.lab(IMAGE)[:, :, None] - colour.PALETTE) ** 2).sum(axis=3)
    expected = twins.inner_cell_means(np.eye(len(colour.PALETTE))[distances.argmin(axis=2)])
    # The kernel's gamma is approximate, so a colour midway between two may go to the other.
    moved = abs(out[..., :18] - expected).sum(axis=0) / 2
    assert moved.mean() < 0.02
    np.testing.assert_allclose(out[..., :18].sum(axis=0), 1, atol=1e-6)
