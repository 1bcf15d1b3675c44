import numpy as np
import pytest

from kcfcli.core.tracking.fourier import Transform, blend, correlate, dot, energy, hann, product
from tests.core.tracking.twins import centred_rfft2, from_spectra, to_planes

SHAPES = [(24, 24), (6, 7), (13, 30), (46, 46), (9, 33)]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def spectra_of(transform, values):
    return transform.forward(to_planes(values), transform.spectra(len(values)))


@pytest.mark.parametrize("shape", SHAPES)
def test_forward_matches_numpy(shape):
    values = noise(3, *shape)
    spectra = spectra_of(Transform(shape, taper=1), values)
    expected = centred_rfft2(values * np.outer(hann(shape[0]), hann(shape[1])))
    np.testing.assert_allclose(from_spectra(spectra, shape), expected, atol=1e-3)
    assert not spectra[..., expected[0].size :].any()


@pytest.mark.parametrize("shape", SHAPES)
def test_inverse_undoes_forward_and_energy_is_kept(shape):
    transform, values = Transform(shape), noise(2, *shape)
    spectra = spectra_of(transform, values)
    restored = transform.inverse(spectra, transform.planes(2))
    np.testing.assert_allclose(restored[..., : shape[1]], values, atol=1e-4)
    assert energy(spectra, transform.weights) == pytest.approx((values**2).sum(), rel=1e-4)


def test_an_extent_pads_going_in_and_crops_coming_out():
    whole, part = Transform((20, 24)), Transform((20, 24), (5, 7))
    values = noise(2, 20, 24)
    middle = np.s_[:, 8:13, 9:16]
    cropped = part.inverse(spectra_of(whole, values), part.planes(2))
    np.testing.assert_allclose(cropped[..., :7], values[middle], atol=1e-4)
    padded = np.zeros_like(values)
    padded[middle] = values[middle]
    np.testing.assert_allclose(
        spectra_of(part, values[middle]), spectra_of(whole, padded), atol=1e-4
    )


def test_correlate_sums_products_over_channels():
    transform = Transform((10, 12))
    first, second = noise(2, 4, 10, 12)
    out = transform.spectra()
    correlate(spectra_of(transform, first), spectra_of(transform, second), out)
    expected = (centred_rfft2(first) * centred_rfft2(second).conj()).sum(axis=0)
    np.testing.assert_allclose(from_spectra(out, (10, 12))[0], expected, atol=1e-2)


def test_blend_is_a_running_mean():
    old, new = noise(2, 3, 2, 32)
    model = to_planes(old)
    blend(model, to_planes(new), 0.25)
    np.testing.assert_allclose(model, 0.75 * old + 0.25 * new, atol=1e-6)


def test_shift_rolls_the_planes():
    transform, values = Transform((10, 13)), noise(2, 10, 13)
    spectra = spectra_of(transform, values)
    transform.shift(spectra, 2, -3)
    rolled = np.roll(values, (2, -3), axis=(1, 2))
    np.testing.assert_allclose(spectra, spectra_of(transform, rolled), atol=1e-3)


def test_dot_is_the_inner_product():
    first, second = noise(2, 3, 5, 20)
    assert dot(to_planes(first), to_planes(second)) == pytest.approx(
        np.vdot(first, second), abs=1e-4
    )


def test_product_multiplies_matrices():
    left, right, out = noise(7, 11), noise(11, 20), to_planes(np.zeros((7, 20)))
    product(to_planes(left), to_planes(right), out)
    np.testing.assert_allclose(out[:, :20], left @ right, atol=1e-5)
