"""A one-against-rest linear SVM, trained on the kernel: vectors are far longer than clips many."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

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
        coefficients: (classes, m).
    """

    classes: tuple[str, ...]
    members: np.ndarray
    coefficients: np.ndarray
    biases: np.ndarray

    def scores(self, products: np.ndarray) -> np.ndarray:
        """Each class's score for the vector whose row of the kernel is `products`."""
        return self.coefficients @ products[self.members] + self.biases

    def classifier(self, vectors: np.ndarray) -> Classifier:
        """The same SVM in a form that needs the training vectors no more."""
        weights = np.zeros((len(self.classes), vectors.shape[1]), np.float32)
        with threadpool_limits(1):
            for start in range(0, len(self.members), BLOCK):
                part = slice(start, start + BLOCK)
                weights += self.coefficients[:, part] @ vectors[self.members[part]]
        return Classifier(self.classes, weights, self.biases)


def linear_kernel(vectors: np.ndarray, threads: int = 1) -> np.ndarray:
    """(n, n) the dot products of (n, length) float32 vectors, which may be mapped from a file."""
    kernel = np.empty((len(vectors), len(vectors)), np.float32)
    blocks = [slice(start, start + BLOCK) for start in range(0, len(vectors), BLOCK)]

    def fill(pair: tuple[slice, slice]) -> None:
        rows, columns = pair
        kernel[rows, columns] = product = vectors[rows] @ vectors[columns].T
        kernel[columns, rows] = product.T

    # Fixed blocks on single-threaded BLAS give the same sums for any number of threads.
    pairs = [(rows, columns) for i, rows in enumerate(blocks) for columns in blocks[: i + 1]]
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, pairs))
    return kernel


def train(
    kernel: np.ndarray,
    members: np.ndarray,
    labels: list[str],
    settings: ClassifierSettings,
    threads: int = 1,
) -> Duals:
    """Train on the vectors with indices `members`, whose `labels` are of two classes or more."""
    from sklearn import config_context
    from sklearn.svm import SVC

    classes = tuple(sorted(set(labels)))
    among_members = kernel[np.ix_(members, members)].astype(np.float64)
    coefficients = np.zeros((len(classes), len(members)), np.float32)
    biases = np.zeros(len(classes), np.float32)

    def fit(index: int) -> None:
        inside = [label == classes[index] for label in labels]
        with config_context(assume_finite=True):
            svm = SVC(C=settings.cost, kernel="precomputed", random_state=0)
            svm.fit(among_members, inside)
        coefficients[index, svm.support_], biases[index] = svm.dual_coef_[0], svm.intercept_[0]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fit, range(len(classes))))
    return Duals(classes, members, coefficients, biases)
