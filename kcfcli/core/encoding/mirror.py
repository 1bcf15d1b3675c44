"""What a left-right mirror does to a descriptor, and a PCA in which it only changes signs.

Each axis of that PCA is even or odd: the mirror multiplies its value by a `parity` of 1 or -1. The
mirror image of a diagonal Gaussian is then one too, so a mixture can be made of such pairs, and the
statistics of a clip's mirror image follow from the clip's own.
"""

import numpy as np

from kcfcli.core.encoding.projection import Projection
from kcfcli.core.trajectories.settings import TrajectorySettings

BINS = 8  # of orientation; HOF has one more, for no motion


def mirror_matrix(name: str, settings: TrajectorySettings) -> np.ndarray:
    """The matrix that takes a descriptor to that of the mirrored video."""
    if name == "Trajectory":
        return np.diag(np.tile([-1.0, 1.0], settings.length))
    # (p, q) becomes (-p, q). For MBHx the flow's u changes sign too, which makes it (p, -q).
    bins = np.arange(BINS + (name == "HOF"))
    bins[:BINS] = ((0 if name == "MBHx" else BINS // 2) - bins[:BINS]) % BINS
    shape = settings.time_cells, settings.cells, settings.cells, len(bins)
    index = np.arange(np.prod(shape)).reshape(shape)
    return np.eye(index.size)[index[:, ::-1, :, bins].ravel()]


def fit_mirrored_projection(
    samples: np.ndarray, mirror: np.ndarray, outputs: int, variance: float
) -> tuple[Projection, np.ndarray]:
    """The PCA of (n, inputs) samples together with their mirror images.

    Args:
        variance: The axes are scaled, all alike, so that their values have this on average.

    Returns:
        The projection, and each axis's parity.
    """
    identity = np.eye(len(mirror))
    mean = (identity + mirror) / 2 @ samples.mean(axis=0, dtype=np.float64)
    centred = samples - mean
    covariance = centred.T @ centred / len(samples)
    variances, axes, parity = [], [], []
    for sign in (1, -1):
        part = (identity + sign * mirror) / 2  # projects onto the even or the odd descriptors
        values, vectors = np.linalg.eigh(part @ covariance @ part)
        variances.append(values)
        axes.append(vectors.T @ part)
        parity.append(np.full(len(values), sign, np.float32))
    leading = np.argsort(-np.concatenate(variances), kind="stable")[:outputs]
    scale = np.sqrt(variance / max(np.concatenate(variances)[leading].mean(), 1e-12))
    scaled = (scale * np.concatenate(axes)[leading]).astype(np.float32)
    return Projection(mean.astype(np.float32), scaled), np.concatenate(parity)[leading]
