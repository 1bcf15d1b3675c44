"""The adaptive tracker's 12 channels: FHOG compressed to 9, and each cell's mean colour."""

from collections.abc import Sequence

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, lane_index, load, splat, sqrt, store, total, where
from kcfcli.core.tracking import fhog
from kcfcli.core.tracking.colour import colour_at, lab
from kcfcli.core.tracking.fhog import CELL
from kcfcli.core.tracking.fourier import multiply
from kcfcli.core.tracking.patches import Pixels, Sampler, Window, planes

HARMONICS = 4
GRADIENT_CHANNELS = 1 + 2 * HARMONICS
CHANNELS = GRADIENT_CHANNELS + 3
NOISE = 10.0  # Gradients far weaker than this stay faint, since they are mostly the codec's.
CHROMA_KNEE = 15.0  # Lab units; stronger colours differ by hue more than by strength


def harmonic_basis() -> np.ndarray:
    """Return (9, 31) orthonormal rows: FHOG's total, and its harmonics around the circle.

    These are close to FHOG's principal components on any picture, so unlike components fitted to
    the first frame they still serve after the target has turned or changed.
    """
    angles = 2 * np.pi * np.arange(fhog.DIRECTIONS) / fhog.DIRECTIONS
    rows = [np.repeat([1, 1.5, 2], [fhog.DIRECTIONS, fhog.ORIENTATIONS, 4])]
    for harmonic in range(1, HARMONICS + 1):
        for wave in (np.cos(harmonic * angles), np.sin(harmonic * angles)):
            unsigned = wave[: fhog.ORIENTATIONS] * (harmonic % 2 == 0)
            rows.append(np.concatenate([wave, unsigned, np.zeros(4)]))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


class Descriptor:
    """Describes `count` windows of `rows` x `columns` cells, side by side and two cells apart.

    `chroma` is the greatest length of a cell's two channels of hue.

    Attributes:
        patch: The pixels of the last call, with a ring of one cell around each window.
    """

    def __init__(self, rows: int, columns: int, chroma: float, count: int = 1) -> None:
        self._chroma = chroma
        width = (columns + 2) * count
        self._sampler = Sampler(rows + 2, columns + 2, CELL, count)
        self._fhog = fhog.Fhog(rows + 2, width, NOISE)
        self._gradients = planes(fhog.CHANNELS, rows, width - 2)
        self._planes = planes(CHANNELS, rows, width - 2)
        self._basis = harmonic_basis()
        self.patch = self._sampler.patch

    def __call__(self, pixels: Pixels, windows: Sequence[Window]) -> np.ndarray:
        """Return (12, rows, lanes) planes, which the next call overwrites."""
        self._fhog(self._sampler(pixels, windows), self._gradients)
        _compress(self._basis, self._gradients, self._planes)
        _cell_colours(self.patch, self._planes[GRADIENT_CHANNELS:], self._chroma)
        return self._planes


@kernel
def _compress(basis: np.ndarray, gradients: np.ndarray, out: np.ndarray) -> None:
    for y in range(out.shape[1]):
        multiply(basis, gradients[:, y], len(basis), len(gradients), out.shape[2], out[:, y])


@kernel
def _cell_colours(patch: np.ndarray, out: np.ndarray, chroma: float) -> None:
    """Store the lightness and the softly limited a and b of each inner cell's mean colour."""
    for row in range(out.shape[1]):
        for x in range(0, out.shape[2], LANES):
            blue = green = red = splat(0.0)
            for y in range((row + 1) * CELL, (row + 2) * CELL):
                for phase in range(CELL):
                    b, g, r = colour_at(patch, y, phase, x + 1)
                    blue, green, red = blue + b, green + g, red + r
            lightness, a, b = lab(blue / CELL**2, green / CELL**2, red / CELL**2)
            gain = chroma / sqrt(a * a + b * b + CHROMA_KNEE**2)
            store(out, 0, row, x, lightness * (1 / 255))
            store(out, 1, row, x, a * gain)
            store(out, 2, row, x, b * gain)


@kernel
def centre(values: np.ndarray, columns: int) -> None:
    """Subtract from each plane the mean of its first `columns` columns."""
    for plane in values:
        sums = splat(0.0)
        for y in range(len(plane)):
            for x in range(0, columns, LANES):
                sums += where(lane_index() + x < columns, load(plane, y, x), 0)
        mean = total(sums) / (len(plane) * columns)
        for y in range(len(plane)):
            for x in range(0, columns, LANES):
                store(plane, y, x, load(plane, y, x) - mean)
