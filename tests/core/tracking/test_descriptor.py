import numpy as np

from kcfcli.core.tracking import descriptor
from kcfcli.core.tracking.patches import Pixels, Window
from tests.core.tracking import twins
from tests.synthetic import texture


def test_matches_the_twin():
    image = texture(80, 36)
    (*gradients, lightness, a, b) = descriptor.Descriptor(7, 18, 0.5)(
        Pixels.of(image), [Window(40, 18, 1, 1)]
    )[..., :18]
    compressed = np.tensordot(descriptor.harmonic_basis(), twins.fhog(image, descriptor.NOISE), 1)
    np.testing.assert_allclose(gradients, compressed, atol=1e-5)
    lab = twins.lab(twins.inner_cell_means(image).transpose(1, 2, 0)).transpose(2, 0, 1)
    hue = 0.5 * lab[1:] / np.sqrt((lab[1:] ** 2).sum(axis=0) + descriptor.CHROMA_KNEE**2)
    # The kernel's gamma is a cubic.
    np.testing.assert_allclose(lightness, lab[0] / 255, atol=0.02)
    np.testing.assert_allclose([a, b], hue, atol=0.05)


def test_the_basis_is_orthonormal():
    basis = descriptor.harmonic_basis()
    np.testing.assert_allclose(basis @ basis.T, np.eye(descriptor.GRADIENT_CHANNELS), atol=1e-6)


def test_centre_removes_each_mean():
    values = np.random.default_rng(0).normal(3, 1, (2, 5, 32))
    centred = twins.to_planes(values)
    descriptor.centre(centred, 21)
    expected = values - values[..., :21].mean(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(centred, expected, atol=1e-5)
