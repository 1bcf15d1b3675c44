"""The kernelized correlation filter (Henriques, Caseiro, Martins and Batista, 2015).

With k(p, q) the Gaussian kernel between p at every cyclic shift and q, and F the Fourier transform,
training on a sample x gives `alpha = F(label) / (F(k(x, x)) + lambda)`, and the response to a new
sample z is `F^-1(alpha F(k(z, x)))`.
"""

import math
from collections.abc import Sequence

import numpy as np

from kcfcli.core.tracking import colour, fhog
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.fourier import Transform, blend, correlate, energy
from kcfcli.core.tracking.patches import Pixels, Sampler, Window, planes
from kcfcli.core.tracking.peaks import Peak, find_peak
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.settings import TrackerSettings

CHANNELS = {"gray": 1, "hog": fhog.CHANNELS, "hog+lab": fhog.CHANNELS + len(colour.PALETTE)}
SMALLEST_WINDOW = 16  # frame pixels, so that a tiny target may still move
SMALLEST_GRID = 8  # cells, so that the taper leaves something of a thin window
LARGEST_NATIVE_WINDOW = 1024
NARROWEST_LABEL = 0.5  # cells
DISTANCE_POWER = 0.12  # makes a distance vary with scale about as a peak of HOG does


class Features:
    """Turns `count` windows of a frame into the spectra of `shape` tapered cells each."""

    def __init__(self, kind: str, shape: tuple[int, int], count: int) -> None:
        self._kind = kind
        ring, cell = (0, 1) if kind == "gray" else (2, fhog.CELL)
        # The Hann window is zero on the outermost cells, so they are never computed.
        inner = shape[0] - 2, shape[1] - 2
        rows, pitch = inner[0] + ring, inner[1] + ring
        self._sampler = Sampler(rows, pitch, cell, count)
        if kind != "gray":
            self._fhog = fhog.Fhog(rows, pitch * count)
        self._transform = Transform(shape, inner, taper=1)
        self._mosaic = planes(CHANNELS[kind], inner[0], pitch * count - ring)
        self._planes = [self._mosaic[..., index * pitch :] for index in range(count)]
        self._spectra = [self._transform.spectra(CHANNELS[kind]) for _ in range(count)]

    def __call__(self, pixels: Pixels, windows: Sequence[Window]) -> list[np.ndarray]:
        """Return each window's spectra, which the next call overwrites."""
        patch = self._sampler(pixels, windows)
        if self._kind == "gray":
            colour.luma(patch, self._mosaic)
        else:
            self._fhog(patch, self._mosaic)
        if self._kind == "hog+lab":
            colour.palette_shares(patch, self._mosaic[fhog.CHANNELS :])
        return list(map(self._transform.forward, self._planes, self._spectra))


class KernelFilter:
    """Kernel ridge regression over all cyclic shifts of a sample, given by its spectra.

    Attributes:
        distances: For grey pixels at several scales, each detected sample's least squared distance
            from the model. It chooses their scale, since their peaks hardly depend on that.
    """

    def __init__(
        self, shape: tuple[int, int], label_sigma: float, most: int, settings: TrackerSettings
    ) -> None:
        """Prepare to detect in at most `most` samples at once."""
        self._transform = transform = Transform(shape)
        self._label, self._ridge = transform.gaussian(label_sigma), settings.regularization
        channels = CHANNELS[settings.features]
        self._sharpness = 1 / (settings.number("kernel_sigma") ** 2 * channels * math.prod(shape))
        self._spectra, self._planes = transform.spectra(most), transform.planes(most)
        self._model, self._alpha = transform.spectra(channels), np.zeros_like(self._label)
        self._model_energy = 0.0
        self.distances: list[float] = []
        self._measures = settings.features == "gray" and most > 1

    def train(self, sample: np.ndarray, rate: float) -> None:
        """Blend a sample, and the coefficients that it alone would give, into the model."""
        weights = self._transform.weights
        # A sample's kernel with itself is symmetric, so its spectrum is real.
        kernel = np.maximum(self._kernels([sample], sample, energy(sample, weights))[0, 0], 0)
        self._alpha += rate * (self._label / (kernel + self._ridge) - self._alpha)
        blend(self._model, sample, rate)
        self._model_energy = energy(self._model, weights)

    def detect(self, samples: Sequence[np.ndarray]) -> list[Peak]:
        """Return the peak of each response, whose offset is the target's shift in cells."""
        spectra = self._kernels(samples, self._model, self._model_energy)
        spectra *= self._alpha
        responses = self._transform.inverse(spectra, self._planes[: len(samples)])
        return [find_peak(response) for response in responses[..., : self._transform.shape[1]]]

    def _kernels(
        self, samples: Sequence[np.ndarray], other: np.ndarray, other_energy: float
    ) -> np.ndarray:
        """Return the spectrum of k(sample, other) for each sample."""
        transform = self._transform
        spectra, values = self._spectra[: len(samples)], self._planes[: len(samples)]
        for index, sample in enumerate(samples):
            correlate(sample, other, spectra[index:])
            # Frequency 0 adds a constant, which makes the correlation minus half the distance.
            energies = energy(sample, transform.weights) + other_energy
            spectra[index, 0, 0] -= energies / 2 * math.prod(transform.shape)
        transform.inverse(spectra, values)
        if self._measures:
            self.distances = (-values[..., : transform.shape[1]].max(axis=(1, 2))).tolist()
        values *= 2 * self._sharpness
        np.exp(np.minimum(values, 0, out=values), out=values)
        return transform.forward(values, spectra)


class Classic:
    """Follows a target by KCF. It learns from every frame and never calls the target lost."""

    MODELS = ("_single", "_scaled", "_filter")  # the large attributes

    def __init__(self, pixels: Pixels, box: Box, settings: TrackerSettings) -> None:
        self._pose = pose = Pose.of(box, pixels.width, pixels.height)
        self._rate = settings.number("learning_rate")
        self._cell = 1 if settings.features == "gray" else fhog.CELL
        spans = [max(settings.padding * side, SMALLEST_WINDOW) for side in (pose.w, pose.h)]
        if settings.scale_mode == "native":
            step = max(max(spans) / LARGEST_NATIVE_WINDOW, 1)
        else:
            step = max(spans) / settings.template_size
        # A thin window is stretched, since padding it would let the background outvote the target.
        self._steps = [min(step, span / self._cell / SMALLEST_GRID) for span in spans]
        width, height = (step * self._cell for step in self._steps)
        shape = round(spans[1] / height), round(spans[0] / width)
        self._factors, self._handicaps = [1.0], [1.0]
        if settings.scale_mode == "multi":
            self._factors += [1 / settings.scale_step, settings.scale_step]
            self._handicaps += [settings.scale_weight] * 2
        count = len(self._factors)
        self._single = Features(settings.features, shape, 1)
        self._scaled = Features(settings.features, shape, count)
        sigma = settings.number("label_sigma") * math.sqrt(pose.w / width * pose.h / height)
        self._filter = KernelFilter(shape, max(sigma, NARROWEST_LABEL), count, settings)
        self._learn(pixels, 1.0)

    def update(self, pixels: Pixels) -> Result:
        """Find the target near its last place, then learn its look there."""
        peaks = self._filter.detect(self._scaled(pixels, list(map(self._window, self._factors))))
        fits = [max(peak.height, 0) for peak in peaks]
        if self._filter.distances:
            fits = [max(distance, 1e-6) ** -DISTANCE_POWER for distance in self._filter.distances]
        merits = [fit * handicap for fit, handicap in zip(fits, self._handicaps, strict=True)]
        best = merits.index(max(merits))
        peak, factor = peaks[best], self._factors[best]
        centre = self._window(factor).point(peak.x * self._cell, peak.y * self._cell)
        self._pose = self._pose.at(*centre)
        growth = self._pose.grow(factor)
        self._steps = [step * growth for step in self._steps]
        self._learn(pixels, self._rate)
        return Result(self._pose.box(), clamp(peak.height, 0.0, 1.0), "tracked")

    def _window(self, factor: float) -> Window:
        return Window(self._pose.x, self._pose.y, self._steps[0] * factor, self._steps[1] * factor)

    def _learn(self, pixels: Pixels, rate: float) -> None:
        (sample,) = self._single(pixels, [self._window(1.0)])
        self._filter.train(sample, rate)
