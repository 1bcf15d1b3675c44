"""Two-dimensional Fourier transforms of small real planes, as matrix products.

At these sizes two products beat an FFT, any size is as good as another, and a taper or a crop
costs nothing, being part of the matrices.

Spectra are float32 (channels, 2, size): the real and the imaginary part of `numpy.fft.rfft2`'s
result, flattened and followed by zeros.
"""

import numpy as np

from kcfcli.core.compiled import inline, kernel, subroutine
from kcfcli.core.lanes import LANES, load, splat, store, total, whole_lanes
from kcfcli.core.tracking.patches import as_planes, planes


def lags(count: int) -> np.ndarray:
    """Return `count` whole positions with 0 at index `count // 2`."""
    return np.arange(count) - count // 2


def hann(count: int) -> np.ndarray:
    """Return the Hann window whose zeros lie just outside `count` points."""
    return np.hanning(count + 2)[1:-1]


class Transform:
    """The transform of period `shape`, between spectra and the `extent` of points around 0.

    Planes are float32 (channels, extent[0], whole_lanes(extent[1])), with position 0 at the index
    `extent // 2`. On the way in they are multiplied by a Hann window to the power `taper`.

    Attributes:
        size: The length of a spectrum's last axis.
        weights: Each frequency's weight in an inner product, by Parseval's theorem.
    """

    def __init__(
        self, shape: tuple[int, int], extent: tuple[int, int] | None = None, taper: float = 0
    ) -> None:
        self.shape, self.extent = shape, extent or shape
        rows, columns = shape
        down, across = map(_waves, shape, self.extent)
        # Sines of the frequencies that are their own negatives are zero, and rows cost time.
        needed = np.concatenate([_multiplicity(rows) > 0, _multiplicity(rows) == 2])
        taper_y, taper_x = (hann(n) ** taper for n in self.extent)
        weight_y, weight_x = _multiplicity(rows) / 2 / rows, _multiplicity(columns) / columns
        self._forward = as_planes((down * taper_y)[needed]), as_planes((across * taper_x).T)
        self._inverse = (
            as_planes((down.T * np.tile(weight_y, 2))[:, needed]),
            as_planes(across * np.tile(weight_x, 2)[:, None]),
        )
        width = max(len(across), self.extent[1]) + LANES
        self._scratch = planes(2, max(len(down), self.extent[0]), width)
        self.size = whole_lanes(rows * len(weight_x) + LANES)
        frequencies = np.meshgrid(np.fft.fftfreq(rows), np.fft.rfftfreq(columns), indexing="ij")
        self._frequencies = [self._flat(2 * np.pi * each) for each in frequencies]
        self.weights = self._flat(np.tile(weight_x / rows, rows))

    def _flat(self, values: np.ndarray) -> np.ndarray:
        return np.pad(values.ravel(), (0, self.size - values.size)).astype(np.float32)

    def spectra(self, channels: int = 1) -> np.ndarray:
        """Return zeroed spectra."""
        return planes(channels, 2, self.size)

    def planes(self, channels: int = 1) -> np.ndarray:
        """Return zeroed planes."""
        return planes(channels, *self.extent)

    def forward(self, source: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Transform planes into the spectra `out`, and return those."""
        _forward(source, *self._forward, *self.shape, self.extent[1], self._scratch, out)
        return out

    def inverse(self, spectra: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Transform spectra into the planes `out`, and return those."""
        _inverse(spectra, *self._inverse, *self.shape, self._scratch, out)
        return out

    def shift(self, spectra: np.ndarray, down: float, across: float) -> None:
        """Move the planes behind some spectra cyclically, by any fraction of a cell, in place."""
        angles = -float(down) * self._frequencies[0] - float(across) * self._frequencies[1]
        _turn(spectra, np.cos(angles), np.sin(angles))

    def gaussian(self, sigma: float) -> np.ndarray:
        """Return the spectrum, which is real, of a Gaussian of height 1 at position 0."""
        rows, columns = self.extent
        plane = self.planes()
        squares = np.add.outer((lags(rows) / sigma) ** 2, (lags(columns) / sigma) ** 2)
        plane[0, :, :columns] = np.exp(-0.5 * np.minimum(squares, 100))
        return self.forward(plane, self.spectra())[0, 0]


def _waves(period: int, count: int) -> np.ndarray:
    """Return the cosines of frequencies 0 to period / 2 at `count` lags, then the sines."""
    angles = 2 * np.pi / period * np.outer(np.arange(period // 2 + 1), lags(count))
    return np.vstack([np.cos(angles), np.sin(angles)])


def _multiplicity(period: int) -> np.ndarray:
    """Count each frequency from 0 to period / 2 twice, unless it is its own negative."""
    return np.where(2 * np.arange(period // 2 + 1) % period, 2, 1)


@subroutine
def multiply(
    left: np.ndarray, right: np.ndarray, rows: int, inner: int, columns: int, out: np.ndarray
) -> None:
    """`out[:rows, :columns] = left[:rows, :inner] @ right[:inner, :columns]`, in whole loads."""
    # Six sums at a time fill the registers of AVX2. Past the last row they repeat that row.
    for i in range(0, rows, 6):
        last = rows - 1
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        n, p = min(i + 4, last), min(i + 5, last)
        left_i, left_j, left_k = left[i], left[j], left[k]
        left_m, left_n, left_p = left[m], left[n], left[p]
        for x in range(0, columns, LANES):
            a = b = c = d = e = f = splat(0.0)
            for t in range(inner):
                value = load(right, t, x)
                a, b, c = a + value * left_i[t], b + value * left_j[t], c + value * left_k[t]
                d, e, f = d + value * left_m[t], e + value * left_n[t], f + value * left_p[t]
            store(out, i, x, a)
            store(out, j, x, b)
            store(out, k, x, c)
            store(out, m, x, d)
            store(out, n, x, e)
            store(out, p, x, f)


@kernel
def product(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`out = left @ right` for matrices from `planes`. Unlike BLAS, this never starts threads."""
    multiply(left, right, len(out), len(right), out.shape[1], out)


# Products with [cos; sin] on both sides give four real blocks, [[CC, CS], [SC, SS]], and
#     F(+-k, l) = (CC -+ SS) - i (CS +- SC).
# The sines that are zero have no rows.
# Rows are not whole loads, so stores go in rising order, each covering the last one's excess.


@inline
def _blocks_to_spectrum(blocks: np.ndarray, rows: int, half: int, out: np.ndarray) -> None:
    for row in range(rows):
        cos = min(row, rows - row)
        sin, sign = min(cos + rows // 2, rows - 1), np.sign(rows - 2 * row) if row else 0
        for x in range(0, half, LANES):
            real = load(blocks, cos, x) - sign * load(blocks, sin, half + x)
            imaginary = -load(blocks, cos, half + x) - sign * load(blocks, sin, x)
            store(out, 0, row * half + x, real)
            store(out, 1, row * half + x, imaginary)
    store(out, 0, rows * half, 0.0)
    store(out, 1, rows * half, 0.0)


@inline
def _spectrum_to_blocks(spectrum: np.ndarray, rows: int, half: int, out: np.ndarray) -> None:
    for cos in range(rows // 2 + 1):
        sin = cos + rows // 2 if cos else rows  # Row `rows` takes the sines that are zero.
        plus, minus = cos * half, (rows - cos if cos else 0) * half
        for x in range(0, half, LANES):
            store(out, cos, x, load(spectrum, 0, minus + x) + load(spectrum, 0, plus + x))
            store(out, sin, x, load(spectrum, 1, minus + x) - load(spectrum, 1, plus + x))
        for x in range(0, half, LANES):
            store(out, cos, half + x, -load(spectrum, 1, minus + x) - load(spectrum, 1, plus + x))
            store(out, sin, half + x, load(spectrum, 0, minus + x) - load(spectrum, 0, plus + x))


@kernel
def _forward(
    source: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    rows: int,
    columns: int,
    width: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    half = columns // 2 + 1
    for channel in range(len(out)):
        multiply(down, source[channel], len(down), source.shape[1], width, scratch[0])
        multiply(scratch[0], across, len(down), width, 2 * half, scratch[1])
        _blocks_to_spectrum(scratch[1], rows, half, out[channel])


@kernel
def _inverse(
    spectra: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    rows: int,
    columns: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    half = columns // 2 + 1
    for channel in range(len(out)):
        _spectrum_to_blocks(spectra[channel], rows, half, scratch[0])
        multiply(down, scratch[0], len(down), rows, 2 * half, scratch[1])
        multiply(scratch[1], across, len(down), 2 * half, out.shape[2], out[channel])


@kernel
def _turn(spectra: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> None:
    for channel in range(len(spectra)):
        for x in range(0, spectra.shape[2], LANES):
            a, b = load(spectra, channel, 0, x), load(spectra, channel, 1, x)
            store(spectra, channel, 0, x, a * load(cos, x) - b * load(sin, x))
            store(spectra, channel, 1, x, a * load(sin, x) + b * load(cos, x))


@kernel
def correlate(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """`out[0]` = the sum over channels of `first * conj(second)`."""
    for x in range(0, out.shape[2], LANES):
        real = imaginary = splat(0.0)
        for channel in range(len(first)):
            a, b = load(first, channel, 0, x), load(first, channel, 1, x)
            c, d = load(second, channel, 0, x), load(second, channel, 1, x)
            real, imaginary = real + (a * c + b * d), imaginary + (b * c - a * d)
        store(out, 0, 0, x, real)
        store(out, 0, 1, x, imaginary)


@kernel
def blend(model: np.ndarray, sample: np.ndarray, rate: float) -> None:
    """Move three-dimensional planes or spectra towards a sample, in place."""
    for channel in range(len(model)):
        for row in range(model.shape[1]):
            for x in range(0, model.shape[2], LANES):
                old = load(model, channel, row, x)
                store(model, channel, row, x, old + (load(sample, channel, row, x) - old) * rate)


@kernel
def energy(spectra: np.ndarray, weights: np.ndarray) -> float:
    """Return the sum of squares of the planes behind some spectra, given `Transform.weights`."""
    real = imaginary = splat(0.0)
    for channel in range(len(spectra)):
        for x in range(0, spectra.shape[2], LANES):
            a, b = load(spectra, channel, 0, x), load(spectra, channel, 1, x)
            real, imaginary = real + a * a * load(weights, x), imaginary + b * b * load(weights, x)
    return total(real + imaginary)


@kernel
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product of two sets of planes."""
    sums = splat(0.0)
    for channel in range(len(first)):
        for y in range(first.shape[1]):
            for x in range(0, first.shape[2], LANES):
                sums += load(first, channel, y, x) * load(second, channel, y, x)
    return total(sums)
