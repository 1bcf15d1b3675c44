"""A linear correlation filter, small in space, fitted to every sample seen so far.

The filter f minimises `sum_t a_t |f * x_t - label|^2 + sum penalty f^2` (SRDCF: Danelljan, Häger,
Khan and Felsberg, 2015), where `*` is correlation summed over channels and the weights `a_t` decay
with age. At each frequency the samples enter only through their mean and their covariance between
channels, so two running means stand for the whole history. A few steps of conjugate gradients
from the last solution keep f up to date.
"""

import math

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, load, splat, store
from kcfcli.core.tracking.fourier import Transform, blend, correlate, dot, lags
from kcfcli.core.tracking.patches import planes

LABEL_SIGMA = 0.11  # target sizes
SUPPORT = 1.5  # target sizes
PENALTY_AT_CENTRE = 0.8
PENALTY_AT_EDGE = 14.0  # It grows with the fourth power of the distance.


class Regression:
    """The filter for a target of `height` x `width` cells in a square `grid` of cells."""

    def __init__(self, channels: int, grid: int, height: float, width: float) -> None:
        rows, columns = (
            int(max(SUPPORT * side, side + 2)) // 2 * 2 + 1 for side in (height, width)
        )
        self._whole = whole = Transform((grid, grid))
        self._support = support = Transform((grid, grid), (rows, columns))
        self._label = whole.gaussian(LABEL_SIGMA * math.sqrt(height * width))
        radii = np.add.outer((2 * lags(rows) / height) ** 2, (2 * lags(columns) / width) ** 2)
        self._penalty = support.planes()
        self._penalty[0, :, :columns] = PENALTY_AT_CENTRE + PENALTY_AT_EDGE * radii**2
        # Hermitian: real parts on and below the diagonal, and their imaginary parts mirrored above.
        self._covariance = planes(whole.size // LANES, channels, channels, LANES)
        self._gain = planes(channels, whole.size)
        self._mean, self._spectra, self._source, self._product = (
            whole.spectra(channels) for _ in range(4)
        )
        self._filter, self._residual, self._direction, self._step = (
            support.planes(channels) for _ in range(4)
        )
        self._response = whole.spectra(), whole.planes()

    def respond(self, sample: np.ndarray) -> np.ndarray:
        """Return the (grid, grid) response to a sample's spectra, until the next call."""
        spectrum, plane = self._response
        correlate(sample, self._spectra, spectrum)
        return self._whole.inverse(spectrum, plane)[0, :, : self._whole.shape[1]]

    def add(self, sample: np.ndarray, rate: float) -> None:
        """Blend in the spectra of a sample that has the target at position 0."""
        blend(self._mean, sample, rate)
        _blend_covariance(sample, rate, self._covariance, self._gain)

    def refit(self, steps: int) -> None:
        """Take some steps of preconditioned conjugate gradients."""
        support, source, product = self._support, self._source, self._product
        residual, direction, step = self._residual, self._direction, self._step
        _apply_covariance(self._covariance, self._spectra, product)
        np.multiply(self._mean, self._label, out=source)
        source -= product
        support.inverse(source, residual)
        residual -= self._penalty * self._filter
        last_progress = math.inf
        for _ in range(steps):
            support.forward(residual, source)
            source *= self._gain[:, None]
            progress = dot(residual, support.inverse(source, step))
            if progress < 1e-12:
                break
            direction *= progress / last_progress
            direction += step
            _apply_covariance(self._covariance, support.forward(direction, source), product)
            support.inverse(product, step)
            step += self._penalty * direction
            length = progress / dot(direction, step)
            self._filter += length * direction
            residual -= length * step
            last_progress = progress
        support.forward(self._filter, self._spectra)


@kernel
def _blend_covariance(
    sample: np.ndarray, rate: float, covariance: np.ndarray, gain: np.ndarray
) -> None:
    """Blend `sample sample^H` into the covariance, and store the preconditioner `gain`."""
    channels, keep = len(sample), 1 - rate
    for block in range(len(covariance)):
        matrix, x, trace = covariance[block], block * LANES, splat(0.0)
        for i in range(channels):
            a, b = load(sample, i, 0, x) * rate, load(sample, i, 1, x) * rate
            for j in range(i):
                c, d = load(sample, j, 0, x), load(sample, j, 1, x)
                store(matrix, i, j, 0, load(matrix, i, j, 0) * keep + a * c + b * d)
                store(matrix, j, i, 0, load(matrix, j, i, 0) * keep + b * c - a * d)
            c, d = load(sample, i, 0, x), load(sample, i, 1, x)
            power = load(matrix, i, i, 0) * keep + a * c + b * d
            store(matrix, i, i, 0, power)
            trace += power
        shared = trace / channels + 2 * (PENALTY_AT_CENTRE + PENALTY_AT_EDGE)
        for i in range(channels):
            store(gain, i, x, 2 / (load(matrix, i, i, 0) + shared))


@kernel
def _apply_covariance(covariance: np.ndarray, spectra: np.ndarray, out: np.ndarray) -> None:
    """`out = covariance @ spectra` at each frequency."""
    for block in range(len(covariance)):
        matrix, x = covariance[block], block * LANES
        for i in range(len(spectra)):
            power = load(matrix, i, i, 0)
            ac, ad = power * load(spectra, i, 0, x), power * load(spectra, i, 1, x)
            bc = bd = splat(0.0)
            for j in range(i):
                a, b = load(matrix, i, j, 0), load(matrix, j, i, 0)
                c, d = load(spectra, j, 0, x), load(spectra, j, 1, x)
                ac, ad, bc, bd = ac + a * c, ad + a * d, bc + b * c, bd + b * d
            for j in range(i + 1, len(spectra)):
                a, b = load(matrix, j, i, 0), load(matrix, i, j, 0)
                c, d = load(spectra, j, 0, x), load(spectra, j, 1, x)
                ac, ad, bc, bd = ac + a * c, ad + a * d, bc - b * c, bd - b * d
            store(out, i, 0, x, ac - bd)
            store(out, i, 1, x, ad + bc)
