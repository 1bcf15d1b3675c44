"""Which classes must be told from their mirror images.

Most actions are the same action in a mirror, and a classifier that is blind to left and right
learns them from fewer clips. Some, such as sliding left, are not. The training clips decide for
each class: a ridge regression predicts it for each group of clips from all the others, once blind
and once not. With A = (K + λI)⁻¹, the errors on a group g that was left out are (A_gg)⁻¹ (A y)_g.
"""

from collections.abc import Hashable, Sequence

import numpy as np

MOST_CLIPS = 3000  # that take part, as the work grows with their cube
RIDGE = 0.01  # λ, as a share of a vector's squared length
# Near copies of a clip face the same way, so sight of left and right helps a little even where it
# says nothing of the class. It has to bring the squared error down to this share.
CLEAR_GAIN = 0.9


def directed_classes(
    kernels: np.ndarray, members: np.ndarray, labels: Sequence[str], groups: Sequence[Hashable]
) -> np.ndarray:
    """Whether each class, in sorted order, needs the odd half of the vectors.

    Args:
        kernels: (2, n, n) the dot products of the even halves, and of the odd halves.
        members: The training clips' indices in those. `labels` and `groups` are theirs.
    """
    classes = np.unique(labels, return_inverse=True)[1]
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    chosen = _evenly_chosen(classes)
    targets = np.eye(classes.max() + 1)[classes[chosen]]
    folds = np.array([numbers[group] for group in groups])[chosen]
    if min(len(set(folds[column > 0])) for column in targets.T) < 2:
        folds = np.arange(len(chosen))  # A class that is left out whole can't be predicted.
    even, odd = (each[np.ix_(members[chosen], members[chosen])].astype(float) for each in kernels)
    blind, sighted = (_held_out_error(kernel, targets, folds) for kernel in (even, even + odd))
    has_no_evidence = targets.sum(axis=0) < 2
    return (sighted < CLEAR_GAIN * blind) | has_no_evidence


def _evenly_chosen(classes: np.ndarray) -> np.ndarray:
    """The indices of at most MOST_CLIPS clips, which take turns among the classes."""
    order = np.random.default_rng(0).permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return np.sort(order[np.argsort(turn, kind="stable")[: max(MOST_CLIPS, classes.max() + 1)]])


def _held_out_error(kernel: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """(classes,) the sum of squared errors. A constant in the kernel stands for a bias."""
    length = kernel.diagonal().mean()
    inverse = np.linalg.inv(kernel + length * (1 + RIDGE * np.eye(len(kernel))))
    duals, error = inverse @ targets, np.zeros(targets.shape[1])
    for fold in np.unique(folds):
        inside = np.flatnonzero(folds == fold)
        error += (np.linalg.solve(inverse[np.ix_(inside, inside)], duals[inside]) ** 2).sum(axis=0)
    return error
