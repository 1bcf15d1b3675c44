"""Probabilities from the SVM's scores, by temperature scaling (Guo et al., ICML 2017).

    p = softmax(scores / T)

T makes the true classes most likely under the scores of training clips that were held out. One
number can't overfit a small set, and it never changes which class wins.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from kcfcli.core.encoding import classifier
from kcfcli.core.encoding.settings import ClassifierSettings

FOLDS = 5
ENOUGH_CLIPS = 1000  # Once so many have been held out, the other folds are skipped.
TEMPERATURES = 0.01, 100.0
OUTSIDE = -1.0  # the score of a class that an SVM lacks: the margin on the side of the rest


def probabilities(scores: np.ndarray, temperature: float) -> np.ndarray:
    """(..., classes) that add up to 1, from scores of that shape."""
    odds = np.exp((scores - scores.max(axis=-1, keepdims=True)) / temperature)
    return odds / odds.sum(axis=-1, keepdims=True)


def calibrate(
    kernels: np.ndarray,
    members: np.ndarray,
    labels: list[str],
    settings: ClassifierSettings,
    threads: int,
    groups: Sequence[Hashable],
) -> float:
    """The temperature for the SVM that `classifier.train` gives with the same arguments."""
    classes, truths = sorted(set(labels)), []
    scores: list[list[float]] = []
    for held_out in _folds(labels, groups):
        kept = np.flatnonzero(~held_out).tolist()
        own_labels, own_groups = [labels[i] for i in kept], [groups[i] for i in kept]
        if len(set(own_labels)) < 2 or len(scores) >= ENOUGH_CLIPS:
            continue
        duals = classifier.train(kernels, members[kept], own_labels, settings, threads, own_groups)
        for i in np.flatnonzero(held_out):
            if labels[i] in duals.classes:
                known = dict(zip(duals.classes, duals.scores(kernels[:, members[i]]), strict=True))
                scores.append([known.get(name, OUTSIDE) for name in classes])
                truths.append(classes.index(labels[i]))
    return fit_temperature(np.array(scores, float), np.array(truths)) if scores else 1.0


def fit_temperature(scores: np.ndarray, truths: np.ndarray) -> float:
    """The T of least cross-entropy, for (n, classes) scores and (n,) indices of the true classes.

    As in Platt's scaling, the truth gets (n + 1) / (n + 2) and not 1, so that a few clips that are
    all right don't make the model certain.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    count, classes = scores.shape
    targets = np.full(scores.shape, 1 / (count + 2) / (classes - 1))
    targets[np.arange(count), truths] = (count + 1) / (count + 2)

    def cross_entropy(log_temperature: float) -> float:
        return -(targets * log_softmax(scores / np.exp(log_temperature), axis=1)).sum()

    return float(np.exp(minimize_scalar(cross_entropy, bounds=np.log(TEMPERATURES)).x))


def _folds(labels: list[str], groups: Sequence[Hashable]) -> Iterator[np.ndarray]:
    """Yield masks of the clips to hold out. Groups are dealt to the folds whole, class by class."""
    groups_of_class = Counter(label for label, _ in set(zip(labels, groups, strict=True)))
    if sum(count > 1 for count in groups_of_class.values()) < 2:
        groups = range(len(labels))  # A class that is left out whole can't be predicted.
    by_class = dict.fromkeys(groups[i] for i in np.argsort(labels, kind="stable"))
    fold_of = {group: rank % FOLDS for rank, group in enumerate(by_class)}
    folds = np.array([fold_of[group] for group in groups])
    return (folds == fold for fold in np.unique(folds))
