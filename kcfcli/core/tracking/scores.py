"""The figures of OTB's one-pass evaluation (Wu, Lim and Yang, 2013)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kcfcli.core.errors import KcfError

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
PRECISION_PIXELS = 20


class Scores(NamedTuple):
    """One track's figures, over the frames in which the target is visible.

    Attributes:
        frames: The number of those frames.
        auc: Share of frames with overlap above a threshold, averaged over 0, 0.05, ..., 1.
        precision: Share of frames whose centre is within 20 pixels of the true one.
        overlap: Mean intersection over union.
    """

    frames: int
    auc: float
    precision: float
    overlap: float


def overlaps(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the intersection over union of (..., 4) x, y, w, h boxes, NaN where either has NaN."""
    near = np.maximum(boxes[..., :2], truth[..., :2])
    far = np.minimum(boxes[..., :2] + boxes[..., 2:], truth[..., :2] + truth[..., 2:])
    shared = np.clip(far - near, 0, None).prod(axis=-1)
    union = boxes[..., 2:].prod(axis=-1) + truth[..., 2:].prod(axis=-1) - shared
    return np.minimum(shared / union, 1)


def score(boxes: ArrayLike, truth: ArrayLike) -> Scores:
    """Compare a track with the truth, both (n, 4) x, y, w, h, a row a frame.

    A true box that is NaN or empty marks a hidden target, and its frame is left out.
    A tracked box that is NaN counts as a miss.
    """
    boxes, truth = (np.asarray(rows, float).reshape(-1, 4) for rows in (boxes, truth))
    if len(boxes) != len(truth):
        raise KcfError(f"There are {len(boxes)} boxes but {len(truth)} true ones.")
    visible = np.isfinite(truth).all(axis=1) & (truth[:, 2:] > 0).all(axis=1)
    if not visible.any():
        raise KcfError("The truth has no frame in which the target is visible.")
    boxes, truth = boxes[visible], truth[visible]
    overlap = np.nan_to_num(overlaps(boxes, truth))
    offset = boxes[:, :2] + boxes[:, 2:] / 2 - truth[:, :2] - truth[:, 2:] / 2
    return Scores(
        frames=len(truth),
        auc=float((overlap[:, None] > OVERLAP_THRESHOLDS).mean()),
        precision=float((np.hypot(*offset.T) <= PRECISION_PIXELS).mean()),
        overlap=float(overlap.mean()),
    )
