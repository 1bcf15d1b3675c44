"""The kernelized correlation filter (Henriques, Caseiro, Martins and Batista, 2015).

With k(p, q) the Gaussian kernel between p at every cyclic shift and q, and F the Fourier transform,
training on a sample x gives `alpha = F(label) / (F(k(x, x)) + lambda)`, and the response to a new
sample z is `F^-1(alpha F(k(z, x)))`.
"""

import math

import numpy as np

from kcfcli.core.tracking import colour, fhog
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.fourier import Transform, blend, correlate
from kcfcli.core.tracking.patches import Pixels, Sampler, Window
from kcfcli.core.tracking.peaks import Peak, find_peak
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.settings import TrackerSettings

CHANNELS = {"gray": 1, "hog": fhog.CHANNELS, "hog+lab": fhog.CHANNELS + len(colour.PALETTE)}
SMALLEST_WINDOW = 32  # frame pixels, so that a tiny target may still move
SMALLEST_GRID = 6  # cells, so that the taper leaves something of a thin window
LARGEST_NATIVE_WINDOW = 1024
NARROWEST_LABEL = 0.5  # cells


class Features:
    """Turns windows of a frame into planes of `rows` x `columns` cells."""

    def __init__(self, kind: str, rows: int, columns: int) -> None:
        self._kind = kind
        if kind == "gray":
            self._sampler = Sampler(rows, columns, 1)
        else:
            self._sampler = Sampler(rows + 2, columns + 2, fhog.CELL)
            self._fhog = fhog.Fhog(rows + 2, columns + 2)

    def __call__(self, pixels: Pixels, window: Window, out: np.ndarray) -> None:
        patch = self._sampler(pixels, [window])
        if self._kind == "gray":
            colour.luma(patch, out)
        else:
            self._fhog(patch, out)
        if self._kind == "hog+lab":
            colour.palette_shares(patch, out[fhog.CHANNELS :])


class KernelFilter:
    """Kernel ridge regression over all cyclic shifts of a sample, given by its spectra."""

    def __init__(self, sample: np.ndarray, plain: Transform, label: np.ndarray,
                 settings: TrackerSettings) -> None:  # fmt: skip
        self._transform, self._label = plain, label
        self._ridge = settings.regularization
        values = len(sample) * math.prod(plain.shape)
        self._sharpness = 1 / (settings.number("kernel_sigma") ** 2 * values)
        self._spectrum, self._plane = plain.spectra(), plain.planes()
        self._model, self._alpha = plain.spectra(len(sample)), np.zeros_like(label)
        self.train(sample, 1.0)

    def train(self, sample: np.ndarray, rate: float) -> None:
        """Blend a sample, and the coefficients that it alone would give, into the model."""
        # A sample's kernel with itself is symmetric, so its spectrum is real.
        kernel = np.maximum(self._kernel(sample, sample, self._energy(sample))[0, 0], 0)
        self._alpha += rate * (self._label / (kernel + self._ridge) - self._alpha)
        blend(self._model, sample, rate)
        self._model_energy = self._energy(self._model)

    def detect(self, sample: np.ndarray) -> Peak:
        """Return the peak of the response, whose offset is the target's shift in cells."""
        spectrum = self._kernel(sample, self._model, self._model_energy)
        spectrum *= self._alpha
        response = self._transform.inverse(spectrum, self._plane)
        return find_peak(response[0, :, : self._transform.shape[1]])

    def _energy(self, sample: np.ndarray) -> float:
        correlate(sample, sample, self._spectrum)
        return float((self._spectrum[0, 0] * self._transform.weights).sum())

    def _kernel(self, sample: np.ndarray, other: np.ndarray, other_energy: float) -> np.ndarray:
        energies = self._energy(sample) + other_energy
        correlate(sample, other, self._spectrum)
        distances = energies - 2 * self._transform.inverse(self._spectrum, self._plane)
        np.exp(np.maximum(distances, 0) * -self._sharpness, out=self._plane)
        return self._transform.forward(self._plane, self._spectrum)


class Classic:
    """Follows a target by KCF. It learns from every frame and never calls the target lost."""

    def __init__(self, pixels: Pixels, box: Box, settings: TrackerSettings) -> None:
        self._pose = pose = Pose.of(box, pixels.width, pixels.height)
        self._settings = settings
        self._cell = 1 if settings.features == "gray" else fhog.CELL
        spans = [max(settings.padding * side, SMALLEST_WINDOW) for side in (pose.h, pose.w)]
        if settings.scale_mode == "native":
            self._step = max(max(spans) / LARGEST_NATIVE_WINDOW, 1)
        else:
            self._step = max(spans) / settings.template_size
        pitch = self._step * self._cell
        rows, columns = (max(round(span / pitch), SMALLEST_GRID) for span in spans)
        self._features = Features(settings.features, rows, columns)
        self._tapered = Transform((rows, columns), tapered=True)
        self._planes = self._tapered.planes(CHANNELS[settings.features])
        self._spectra = self._tapered.spectra(CHANNELS[settings.features])
        plain = Transform((rows, columns))
        sigma = settings.number("label_sigma") * math.sqrt(pose.w * pose.h) / pitch
        label = plain.gaussian(max(sigma, NARROWEST_LABEL))
        self._filter = KernelFilter(self._sample(pixels), plain, label, settings)

    def update(self, pixels: Pixels) -> Result:
        """Find the target near its last place, then learn its look there."""
        settings = self._settings
        peak, factor = self._filter.detect(self._sample(pixels)), 1.0
        if settings.scale_mode == "multi":
            best = peak.height
            for tried in (1 / settings.scale_step, settings.scale_step):
                found = self._filter.detect(self._sample(pixels, tried))
                if settings.scale_weight * found.height > max(best, 0):
                    peak, factor, best = found, tried, settings.scale_weight * found.height
        pitch = self._step * factor * self._cell
        self._pose = self._pose.at(self._pose.x + peak.x * pitch, self._pose.y + peak.y * pitch)
        self._step *= self._pose.grow(factor)
        self._filter.train(self._sample(pixels), settings.number("learning_rate"))
        return Result(self._pose.box(), clamp(peak.height, 0.0, 1.0), "tracked")

    def _sample(self, pixels: Pixels, factor: float = 1.0) -> np.ndarray:
        step = self._step * factor
        self._features(pixels, Window(self._pose.x, self._pose.y, step, step), self._planes)
        return self._tapered.forward(self._planes, self._spectra)
