"""A mixture of diagonal Gaussians."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcfcli.core.encoding.projection import lane_padded
from kcfcli.core.lanes import LANES

NEGLIGIBLE = 1e-6  # As in VLFeat, smaller weights and posteriors count as zero.
FAINT = 1e-3  # The augmented encoding drops smaller posteriors, which saves much of its time.
NEVER = -1e30  # the log-density of an unused component


@dataclass(frozen=True, eq=False)
class Mixture:
    """float32 `weights` (K,), `means` (K, D) and `variances` (K, D)."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def __post_init__(self) -> None:
        shape = self.means.shape
        if len(shape) != 2 or self.variances.shape != shape or self.weights.shape != shape[:1]:
            raise ValueError("a mixture's weights, means and variances differ in size")
        if not (np.isfinite(self.means).all() and np.isfinite(self.variances).all()):
            raise ValueError("a mixture holds values that aren't numbers")
        if not (self.variances > 0).all():
            raise ValueError("a mixture has a variance that isn't positive")
        if not ((self.weights >= 0).all() and abs(self.weights.sum() - 1) < 0.01):
            raise ValueError("a mixture's weights don't add up to 1")

    @cached_property
    def used(self) -> np.ndarray:
        """(K,) whether each component has any weight."""
        return self.weights >= NEGLIGIBLE

    @cached_property
    def tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The kernels' form, in which log2(w N(x)) = peak - sum((x * slope + offset)**2).

        This costs the same two multiply-adds as a product with [x, x², 1], and doesn't lose its
        digits to cancellation where a variance is small.

        Returns:
            Peaks (K,); slopes and offsets (K / LANES, D, 2, LANES); means (K, D). K, and the
            means' D, are filled up to whole lanes.
        """
        variances = self.variances.astype(np.float64)
        peaks = np.log2(np.maximum(self.weights, NEGLIGIBLE), dtype=np.float64)
        peaks -= np.log2(2 * np.pi * variances).sum(1) / 2
        slopes = np.sqrt(1 / (2 * np.log(2) * variances))
        lines = lane_padded(np.stack([slopes.T, -(slopes * self.means).T], axis=1))
        by_block = lines.reshape(len(lines), 2, -1, LANES).transpose(2, 0, 1, 3)
        peaks = lane_padded(np.where(self.used, peaks, NEVER), NEVER)
        return peaks, lane_padded(by_block), lane_padded(self.means)
