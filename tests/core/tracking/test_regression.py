import numpy as np

from kcfcli.core.tracking import regression
from kcfcli.core.tracking.fourier import Transform
from tests.core.tracking.twins import to_planes

CHANNELS, GRID, HEIGHT, WIDTH = 3, 14, 3.0, 5.0


def shifted_views(sample, down, across):
    """Return a row for each cyclic shift of a sample: its values under the filter's support."""
    places = np.arange(GRID)
    ys, xs = ((places[:, None] + offsets) % GRID for offsets in (down, across))
    views = sample[:, ys[:, None, :, None], xs[None, :, None, :]]
    return views.transpose(1, 2, 0, 3, 4).reshape(GRID**2, -1)


def test_converges_to_the_least_squares_filter():
    first, second, probe = np.random.default_rng(0).normal(0, 0.3, (3, CHANNELS, GRID, GRID))
    transform = Transform((GRID, GRID))

    def spectra(sample):
        return transform.forward(to_planes(sample), transform.spectra(CHANNELS))

    model = regression.Regression(CHANNELS, GRID, HEIGHT, WIDTH)
    for sample, rate in ((first, 1.0), (second, 0.25)):
        model.add(spectra(sample), rate)
        model.refit(40)

    down, across = np.arange(-2, 3), np.arange(-3, 4)
    radii = np.add.outer((2 * down / HEIGHT) ** 2, (2 * across / WIDTH) ** 2)
    penalty = regression.PENALTY_AT_CENTRE + regression.PENALTY_AT_EDGE * radii**2
    squares = np.add.outer(*[(np.arange(GRID) - GRID // 2) ** 2] * 2)
    label = np.exp(-squares / (2 * regression.LABEL_SIGMA**2 * HEIGHT * WIDTH)).ravel()
    a, b = (shifted_views(sample, down, across) for sample in (first, second))
    normal = 0.75 * a.T @ a + 0.25 * b.T @ b + np.diag(np.tile(penalty.ravel(), CHANNELS))
    solution = np.linalg.solve(normal, (0.75 * a + 0.25 * b).T @ label)
    expected = shifted_views(probe, down, across) @ solution
    np.testing.assert_allclose(model.respond(spectra(probe)).ravel(), expected, atol=1e-5)
