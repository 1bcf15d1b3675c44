"""A one-against-rest linear SVM, trained on the kernel: vectors are far longer than clips many."""

from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from kcfcli.core.encoding.direction import directed_classes
from kcfcli.core.encoding.settings import ClassifierSettings

BLOCK = 1024  # vectors in one matrix product


@dataclass(frozen=True, eq=False)
class Classifier:
    """A score for each class: float32 `weights` (classes, length) @ vector + `biases`."""

    classes: tuple[str, ...]
    weights: np.ndarray
    biases: np.ndarray

    def __post_init__(self) -> None:
        count = len(self.classes)
        if self.weights.ndim != 2 or len(self.weights) != count or self.biases.shape != (count,):
            raise ValueError("the classes, weights and biases differ in number")
        if not (np.isfinite(self.weights).all() and np.isfinite(self.biases).all()):
            raise ValueError("the weights hold values that aren't numbers")

    def scores(self, vector: np.ndarray) -> np.ndarray:
        return self.weights @ vector + self.biases


@dataclass(frozen=True, eq=False)
class Duals:
    """A trained SVM as a weighted sum of its training vectors.

    Attributes:
        members: (m,) the training vectors' indices.
        coefficients: (parts, classes, m). Those of a part that a class doesn't use are zeros.
    """

    classes: tuple[str, ...]
    members: np.ndarray
    coefficients: np.ndarray
    biases: np.ndarray

    @property
    def directed(self) -> tuple[str, ...]:
        """The classes that are told from their mirror images by the odd half of the vectors."""
        return tuple(name for i, name in enumerate(self.classes) if self.coefficients[1:, i].any())

    def scores(self, products: np.ndarray) -> np.ndarray:
        """Each class's score for the vector whose rows of the kernels are `products` (parts, n)."""
        return np.einsum("pcm,pm->c", self.coefficients, products[:, self.members]) + self.biases

    def classifier(self, vectors: np.ndarray) -> Classifier:
        """The same SVM in a form that needs the training vectors no more."""
        weights = np.zeros((len(self.classes), vectors.shape[1]), np.float32)
        parts = _parts(vectors, len(self.coefficients))
        with threadpool_limits(1):
            for start, (part, coefficients) in product(
                range(0, len(self.members), BLOCK), zip(parts, self.coefficients, strict=True)
            ):
                block = slice(start, start + BLOCK)
                weights[:, part] += coefficients[:, block] @ vectors[self.members[block], part]
        return Classifier(self.classes, weights, self.biases)


def linear_kernels(vectors: np.ndarray, parts: int = 1, threads: int = 1) -> np.ndarray:
    """(parts, n, n) the dot products of each equal part of (n, length) float32 vectors.

    The vectors may be mapped from a file.
    """
    kernels = np.empty((parts, len(vectors), len(vectors)), np.float32)
    blocks = [slice(start, start + BLOCK) for start in range(0, len(vectors), BLOCK)]

    def fill(task: tuple[tuple[np.ndarray, slice], tuple[slice, slice]]) -> None:
        (kernel, part), (rows, columns) = task
        kernel[rows, columns] = block = vectors[rows, part] @ vectors[columns, part].T
        kernel[columns, rows] = block.T

    # Fixed blocks on single-threaded BLAS give the same sums for any number of threads.
    pairs = [(rows, columns) for i, rows in enumerate(blocks) for columns in blocks[: i + 1]]
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, product(zip(kernels, _parts(vectors, parts), strict=True), pairs)))
    return kernels


def train(
    kernels: np.ndarray,
    members: np.ndarray,
    labels: list[str],
    settings: ClassifierSettings,
    threads: int = 1,
    groups: Sequence[Hashable] | None = None,
) -> Duals:
    """Train on the vectors with indices `members`, whose `labels` are of two classes or more.

    Args:
        kernels: From `linear_kernels`. Of two, the second serves only the classes that need it.
        groups: For each member, what it shares with its near copies, such as a source video.
    """
    from sklearn import config_context
    from sklearn.svm import SVC

    classes = tuple(sorted(set(labels)))
    parts_used = np.ones(len(classes), int)
    if len(kernels) > 1:
        with threadpool_limits(1):
            parts_used += directed_classes(kernels, members, labels, groups or members.tolist())
    among_members = np.zeros((len(members), len(members)))
    coefficients = np.zeros((len(kernels), len(classes), len(members)), np.float32)
    biases = np.zeros(len(classes), np.float32)

    def fit(index: int) -> None:
        inside = [label == classes[index] for label in labels]
        with config_context(assume_finite=True):
            svm = SVC(C=settings.cost, kernel="precomputed", random_state=0)
            svm.fit(among_members, inside)
        coefficients[: parts_used[index], index, svm.support_] = svm.dual_coef_[0]
        biases[index] = svm.intercept_[0]

    with ThreadPoolExecutor(threads) as pool:
        for count, kernel in enumerate(kernels[: parts_used.max()], start=1):
            among_members += kernel[np.ix_(members, members)]
            list(pool.map(fit, np.flatnonzero(parts_used == count)))
    return Duals(classes, members, coefficients, biases)


def _parts(vectors: np.ndarray, count: int) -> list[slice]:
    length = vectors.shape[1] // count
    return [slice(part * length, (part + 1) * length) for part in range(count)]
