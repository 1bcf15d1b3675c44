"""PCA: centred and not whitened."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import Lanes, aligned_zeros, store, whole_lanes
from kcfcli.core.lanes.native import WIDTH, load

Four = tuple[Lanes, Lanes, Lanes, Lanes]


def lane_padded(table: np.ndarray, fill: float = 0) -> np.ndarray:
    """An aligned float32 copy, with its last axis filled up to whole lanes."""
    padded = aligned_zeros((*table.shape[:-1], whole_lanes(table.shape[-1])))
    padded[..., : table.shape[-1]] = table
    padded[..., table.shape[-1] :] = fill
    return padded


@dataclass(frozen=True, eq=False)
class Projection:
    """x -> axes @ (x - mean), with float32 `mean` (inputs,) and `axes` (outputs, inputs)."""

    mean: np.ndarray
    axes: np.ndarray

    def __post_init__(self) -> None:
        if self.axes.ndim != 2 or self.mean.shape != self.axes.shape[1:] or not self.axes.size:
            raise ValueError("a PCA's mean and axes differ in length")
        if not (np.isfinite(self.mean).all() and np.isfinite(self.axes).all()):
            raise ValueError("a PCA holds values that aren't numbers")

    def project(self, rows: np.ndarray, first_column: int = 0, spare: int = 0) -> np.ndarray:
        """Project the inputs that start at a column of `rows`.

        Returns:
            (n, outputs and `spare` more, filled up to whole lanes with zeros). Unlike a BLAS
            product, a row's result doesn't depend on the rows around it.
        """
        if rows.shape[1] < first_column + len(self.mean):
            raise ValueError(f"Rows of {rows.shape[1]} values are too short for this PCA.")
        points = aligned_zeros((whole_lanes(len(rows)), whole_lanes(len(self.axes) + spare)))
        _project(np.require(rows, np.float32, ["C", "W"]), first_column, self._table, points)
        return points[: len(rows)]

    @cached_property
    def _table(self) -> np.ndarray:
        """A row of weights for each input, and then the constant term."""
        return lane_padded(np.vstack([self.axes.T, -(self.axes * self.mean).sum(1, np.float64)]))


def fit_projection(samples: np.ndarray, outputs: int, seed: int) -> Projection:
    """The leading principal axes of (n, inputs) `samples`, which it may overwrite."""
    from sklearn.decomposition import PCA

    solver = "covariance_eigh" if samples.shape[1] <= len(samples) else "randomized"
    with np.errstate(invalid="ignore"):  # constant samples have no ratio of explained variance
        pca = PCA(outputs, svd_solver=solver, random_state=seed, copy=False).fit(samples)
    return Projection(pca.mean_.astype(np.float32), pca.components_.astype(np.float32, order="C"))


@inline
def four_rows(rows: np.ndarray, first: int) -> tuple[np.ndarray, ...]:
    """Four rows from `first` on, with the last row standing in for any past the end."""
    last = len(rows) - 1
    return (
        rows[min(first, last)],
        rows[min(first + 1, last)],
        rows[min(first + 2, last)],
        rows[min(first + 3, last)],
    )


@inline
def store_four(table: np.ndarray, first: int, column: int, values: Four) -> None:
    store(table, first, column, values[0])
    store(table, first + 1, column, values[1])
    store(table, first + 2, column, values[2])
    store(table, first + 3, column, values[3])


@inline
def _add_products(sums: Four, rows: tuple[np.ndarray, ...], column: int, weights: Lanes) -> Four:
    i = np.uint64(column)
    return (
        sums[0] + rows[0][i] * weights,
        sums[1] + rows[1][i] * weights,
        sums[2] + rows[2][i] * weights,
        sums[3] + rows[3][i] * weights,
    )


@kernel
def _project(rows: np.ndarray, first_column: int, table: np.ndarray, points: np.ndarray) -> None:
    inputs = len(table) - 1
    for r in range(0, len(rows), 8):
        upper, lower = four_rows(rows, r), four_rows(rows, r + 4)
        for output in range(0, table.shape[1], WIDTH):
            constant = load(table, inputs, output)
            above = below = (constant, constant, constant, constant)
            for i in range(inputs):
                weights = load(table, i, output)
                above = _add_products(above, upper, first_column + i, weights)
                below = _add_products(below, lower, first_column + i, weights)
            store_four(points, r, output, above)
            store_four(points, r + 4, output, below)
