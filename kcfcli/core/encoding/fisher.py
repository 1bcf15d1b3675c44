"""Improved Fisher vectors (Perronnin, Sánchez and Mensink, ECCV 2010), in VLFeat's convention.

For N points with posteriors q and z = (x - mean_k) / deviation_k, a descriptor's vector is

    [u_1 .. u_K, v_1 .. v_K],   u_k = Σ q z / (N √w_k),   v_k = Σ q (z² - 1) / (N √(2 w_k))

with the signed square root taken of each value, and the whole scaled to unit length.
"""

import numpy as np

from kcfcli.core.encoding.codebook import Codebook
from kcfcli.core.encoding.mixture import NEGLIGIBLE, Mixture
from kcfcli.core.encoding.settings import Grid, VectorSettings
from kcfcli.core.encoding.statistics import Statistics, moments
from kcfcli.core.trajectories.settings import HEADER

POSITION = slice(HEADER.index("x_pos"), HEADER.index("t_pos") + 1)
BLOCK_ROWS = 512  # projected at a time, so that they stay in the cache


class FisherEncoder:
    """Turns a stream of feature rows into one vector."""

    def __init__(self, codebook: Codebook, layout: VectorSettings) -> None:
        self._codebook, self._layout = codebook, layout
        self._statistics = {
            name: Statistics(codebook.vocabularies[name].mixture, layout.cells)
            for name in layout.descriptors
        }
        self.count = 0

    def add(self, rows: np.ndarray) -> None:
        """Take (n, row_length) rows. How they are split among calls changes nothing."""
        columns = self._codebook.settings.columns
        for start in range(0, len(rows), BLOCK_ROWS):
            block = np.require(rows[start : start + BLOCK_ROWS], np.float32, ["C", "W"])
            cells = pyramid_cells(block[:, POSITION], self._layout.pyramid)
            for name, statistics in self._statistics.items():
                projection = self._codebook.vocabularies[name].projection
                statistics.add(projection.project(block, columns[name].start), cells)
        self.count += len(rows)

    @property
    def sums(self) -> dict[str, np.ndarray]:
        """Each descriptor's statistics, which add up across encoders."""
        return {name: statistics.sums for name, statistics in self._statistics.items()}

    def vector(self) -> np.ndarray:
        """The flat float32 vector. Without rows it has length 0, which can't pass for a clip's."""
        return fisher_vector(self._codebook, self.sums) if self.count else np.empty(0, np.float32)


def fisher_vector(codebook: Codebook, sums: dict[str, np.ndarray]) -> np.ndarray:
    """Cell after cell, the descriptors' vectors joined. A cell without rows is zeros."""
    parts = [_improved(each, codebook.vocabularies[name].mixture) for name, each in sums.items()]
    return np.concatenate(parts, axis=1).ravel()


def pyramid_cells(positions: np.ndarray, pyramid: tuple[Grid, ...]) -> np.ndarray:
    """(n, grids) the cell in each grid of (n, 3) x, y, t from 0 to 1: x runs fastest, then y."""
    cells, first = np.empty((len(positions), len(pyramid)), np.intp), 0
    for level, (across, down, spans) in enumerate(pyramid):
        sides = np.array([across, down, spans])
        x, y, t = np.clip((positions * sides).astype(np.intp), 0, sides - 1).T
        cells[:, level] = first + (t * down + y) * across + x
        first += across * down * spans
    return cells


def _improved(sums: np.ndarray, mixture: Mixture) -> np.ndarray:
    """(cells, 2 K D). N is left out, since scaling to unit length cancels it."""
    mass, first, second = moments(sums, mixture)
    scale = (mixture.used / np.sqrt(np.maximum(mixture.weights, NEGLIGIBLE)))[:, None]
    u = first * (scale / np.sqrt(mixture.variances))
    v = (second / mixture.variances - mass) * (scale * 0.5**0.5)
    gradient = np.concatenate([u, v], axis=1).reshape(len(sums), -1)
    size = np.abs(gradient)
    size /= np.maximum(size.sum(axis=1, keepdims=True), 1e-30)
    return np.copysign(np.sqrt(size), gradient).astype(np.float32, copy=False)
