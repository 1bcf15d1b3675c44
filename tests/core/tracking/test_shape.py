import numpy as np

from kcfcli.core.tracking import shape
from kcfcli.core.tracking.patches import planes
from tests.core.tracking.twins import to_planes


def test_standardise_matches_the_twin():
    random = np.random.default_rng(0)
    mosaic, taper = random.normal(1, 1, (3, 5, 32)), random.uniform(size=(5, 14))
    views = planes(2, 3, 5, 16)
    shape._standardise(to_planes(mosaic), to_planes(taper), views)
    for view, cut in zip(views, (mosaic[..., :14], mosaic[..., 16:30]), strict=True):
        expected = (cut - (cut * taper).sum(axis=(1, 2), keepdims=True) / taper.sum()) * taper
        np.testing.assert_allclose(view[..., :14], expected / np.linalg.norm(expected), atol=1e-5)
        assert not view[..., 14:].any()
