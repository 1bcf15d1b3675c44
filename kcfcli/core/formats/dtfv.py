"""The codebooks of dtfv (Sun and Nevatia): two lists of five plain-text files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from kcfcli.core.encoding.codebook import Codebook, Vocabulary
from kcfcli.core.encoding.mixture import Mixture
from kcfcli.core.encoding.projection import Projection
from kcfcli.core.errors import KcfError
from kcfcli.core.formats.table import read_text
from kcfcli.core.trajectories.settings import DESCRIPTORS, TrajectorySettings


def read_dtfv(pca_list: Path, gmm_list: Path, settings: TrajectorySettings) -> Codebook:
    """The codebook for features extracted with `settings`, which dtfv doesn't record."""
    projections = [_read_projection(path) for path in listed_files(pca_list)]
    mixtures = [_read_mixture(path) for path in listed_files(gmm_list)]
    with _blaming(f"{pca_list} and {gmm_list} don't make a codebook"):
        vocabularies = map(Vocabulary, projections, mixtures)
        return Codebook(settings, dict(zip(DESCRIPTORS, vocabularies, strict=True)))


def listed_files(path: Path) -> list[Path]:
    """The five files that a list names, relative to itself."""
    names = [name for line in read_text(path).splitlines() if (name := line.strip())]
    if len(names) != len(DESCRIPTORS):
        raise KcfError(
            f"{path} has {len(names)} lines; it must name a file a line for"
            f" {', '.join(DESCRIPTORS)}."
        )
    return [path.parent / name.replace("\\", "/") for name in names]


def _read_projection(path: Path) -> Projection:
    with _blaming(f"{path} is not a dtfv PCA (give the PCA list first, then the GMM list)"):
        inputs, outputs, values = _read_numbers(path)
        # The whitening factors at the end go unused, as in dtfv.
        axes, mean, _ = _split(values, outputs * inputs, inputs, outputs)
        return Projection(mean, axes.reshape(outputs, inputs))


def _read_mixture(path: Path) -> Mixture:
    with _blaming(f"{path} is not a dtfv mixture"):
        size, count, values = _read_numbers(path)
        means, variances, weights = _split(values, count * size, count * size, count)
        return Mixture(weights, means.reshape(count, size), variances.reshape(count, size))


def _read_numbers(path: Path) -> tuple[int, int, np.ndarray]:
    first, second, *values = read_text(path).split()
    return int(first), int(second), np.array(values, np.float32)


def _split(values: np.ndarray, *sizes: int) -> list[np.ndarray]:
    if len(values) != sum(sizes):
        raise ValueError(f"it has {len(values)} values where its sizes call for {sum(sizes)}")
    return np.split(values, np.cumsum(sizes[:-1]))


@contextmanager
def _blaming(fault: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise KcfError(f"{fault}: {error}.") from error
