"""Improved Fisher vectors (Perronnin, Sánchez and Mensink, ECCV 2010), in VLFeat's convention.

For N points with posteriors q and z = (x - mean_k) / deviation_k, a descriptor's vector is

    [u_1 .. u_K, v_1 .. v_K],   u_k = Σ q z / (N √w_k),   v_k = Σ q (z² - 1) / (N √(2 w_k))

with the signed square root taken of each value, and the whole scaled to unit length.

An augmented codebook joins each row's place to its descriptors (see `places`), and its vectors are
normalised otherwise (see `folding`).
"""

import numpy as np

from kcfcli.core.encoding.codebook import Codebook
from kcfcli.core.encoding.folding import even_and_odd
from kcfcli.core.encoding.mixture import FAINT, NEGLIGIBLE, Mixture
from kcfcli.core.encoding.places import PLACES, Placer
from kcfcli.core.encoding.settings import WHOLE, Grid, VectorSettings
from kcfcli.core.encoding.statistics import Statistics, moments
from kcfcli.core.trajectories.settings import HEADER

POSITION = slice(HEADER.index("x_pos"), HEADER.index("t_pos") + 1)
BLOCK_ROWS = 512  # projected at a time, so that they stay in the cache

Sums = dict[str, np.ndarray]  # each descriptor's statistics, which add up over rows


class FisherEncoder:
    """Turns a stream of feature rows into one vector."""

    def __init__(self, codebook: Codebook, layout: VectorSettings) -> None:
        self._codebook, self._layout = codebook, layout
        self._statistics = self._new_statistics()
        self._placer = Placer() if codebook.is_augmented else None
        self.count = 0

    def add(self, rows: np.ndarray) -> None:
        """Take (n, row_length) rows in frame order, split among calls in any way."""
        self.count += len(rows)
        if self._placer is None:
            self._accumulate(rows, None)
        elif placed := self._placer.add(rows):
            self._accumulate(*placed)

    def take_sums(self) -> Sums:
        """Return the statistics of the rows since the last call, which ended a frame."""
        sums, self._statistics = self._sums(), self._new_statistics()
        return sums

    def vector(self) -> np.ndarray:
        """The flat float32 vector. Without rows it has length 0, which can't pass for a clip's."""
        if not self.count:
            return np.empty(0, np.float32)
        return fisher_vector(self._codebook, self._sums(), self._layout.pyramid)

    def _new_statistics(self) -> dict[str, Statistics]:
        least = FAINT if self._codebook.is_augmented else NEGLIGIBLE
        return {
            name: Statistics(self._codebook.vocabularies[name].mixture, self._layout.cells, least)
            for name in self._layout.descriptors
        }

    def _sums(self) -> Sums:
        if self._placer and (placed := self._placer.flush()):
            self._accumulate(*placed)
        return {name: statistics.sums for name, statistics in self._statistics.items()}

    def _accumulate(self, rows: np.ndarray, places: np.ndarray | None) -> None:
        columns = self._codebook.settings.columns
        for start in range(0, len(rows), BLOCK_ROWS):
            block = np.require(rows[start : start + BLOCK_ROWS], np.float32, ["C", "W"])
            cells = pyramid_cells(block[:, POSITION], self._layout.pyramid)
            for name, statistics in self._statistics.items():
                projection = self._codebook.vocabularies[name].projection
                spare, outputs = 0 if places is None else PLACES, len(projection.axes)
                points = projection.project(block, columns[name].start, spare)
                if places is not None:
                    points[:, outputs : outputs + spare] = places[start : start + BLOCK_ROWS]
                statistics.add(points, cells)


def fisher_vector(codebook: Codebook, sums: Sums, pyramid: tuple[Grid, ...] = WHOLE) -> np.ndarray:
    """Cell after cell, the descriptors' vectors joined. A cell without rows is zeros.

    An augmented vector holds all that twice: its even half, and then its odd half.
    """
    pairs = [(each, codebook.vocabularies[name]) for name, each in sums.items()]
    if codebook.is_augmented:
        parts = [even_and_odd(each, vocabulary, pyramid) for each, vocabulary in pairs]
    else:
        parts = [_improved(each, vocabulary.mixture) for each, vocabulary in pairs]
    return np.concatenate(parts, axis=-1).ravel()


def pyramid_cells(positions: np.ndarray, pyramid: tuple[Grid, ...]) -> np.ndarray:
    """(n, grids) the cell in each grid of (n, 3) x, y, t from 0 to 1: x runs fastest, then y."""
    if pyramid == WHOLE:
        return np.zeros((len(positions), 1), np.intp)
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
