"""A codebook: a PCA and a mixture for each descriptor."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from kcfcli.core.encoding.em import fit_mirrored_mixture, fit_mixture
from kcfcli.core.encoding.mirror import fit_mirrored_projection, mirror_matrix
from kcfcli.core.encoding.mixture import Mixture
from kcfcli.core.encoding.places import PLACE_PARITY, PLACES
from kcfcli.core.encoding.projection import Projection, fit_projection, lane_padded
from kcfcli.core.encoding.settings import (
    SAMPLES_PER_GAUSSIAN,
    WHOLE,
    CodebookSettings,
    Grid,
    VectorSettings,
)
from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.trajectories.settings import DESCRIPTORS, TrajectorySettings

MOST_OUTPUTS = 48 - PLACES  # of an augmented PCA, so that a point fills whole lanes
# Of its outputs on average, where a place's is about 1. That weighs the two in the first k-means.
OUTPUT_VARIANCE = 0.5


@dataclass(frozen=True)
class Vocabulary:
    """One descriptor's PCA, and the mixture over its outputs.

    Attributes:
        parity: In an augmented vocabulary, what a mirror multiplies each of the mixture's values
            by. Those are the PCA's outputs and then the row's place, and the mixture's second half
            is the first's mirror image.
    """

    projection: Projection
    mixture: Mixture
    parity: np.ndarray | None = None

    def __post_init__(self) -> None:
        outputs, size = len(self.projection.axes), self.mixture.means.shape[1]
        if self.parity is not None:
            outputs += PLACES
            if self.parity.shape != (size,) or (abs(self.parity) != 1).any():
                raise ValueError("a parity doesn't fit its mixture")
            if len(self.mixture.weights) % 2:
                raise ValueError("a mirrored mixture has an odd number of Gaussians")
        if outputs != size:
            raise ValueError(f"a PCA gives {outputs} values and its mixture takes {size}")

    @cached_property
    def folding_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """1 / deviation (K, D) and the parity (D,), filled up to whole lanes with zeros."""
        assert self.parity is not None
        return lane_padded(1 / np.sqrt(self.mixture.variances)), lane_padded(self.parity)


@dataclass(frozen=True)
class Codebook:
    """A vocabulary for each descriptor, by name, and the settings that lay out the rows."""

    settings: TrajectorySettings
    vocabularies: dict[str, Vocabulary]

    def __post_init__(self) -> None:
        for name, vocabulary in self.vocabularies.items():
            columns, inputs = self.settings.columns[name], len(vocabulary.projection.mean)
            if (size := columns.stop - columns.start) != inputs:
                raise ValueError(f"the {name} PCA takes {inputs} values and -L, -s, -t give {size}")
        if len({each.parity is None for each in self.vocabularies.values()}) > 1:
            raise ValueError("only some of the descriptors are augmented")

    @property
    def is_augmented(self) -> bool:
        return any(each.parity is not None for each in self.vocabularies.values())

    @property
    def parts(self) -> int:
        """The equal parts of its vectors: an even half and an odd half, or one whole."""
        return 2 if self.is_augmented else 1

    def layout(
        self, descriptors: tuple[str, ...] | None = None, pyramid: tuple[Grid, ...] = WHOLE
    ) -> VectorSettings:
        """The settings of a vector under this codebook, by default with all its descriptors."""
        if lacking := set(descriptors or ()) - set(self.vocabularies):
            raise OptionError(f"The codebook lacks {min(lacking)}; change --descriptors.")
        return VectorSettings(descriptors or tuple(self.vocabularies), pyramid)

    def vector_length(self, layout: VectorSettings) -> int:
        sizes = (self.vocabularies[name].mixture.means.size for name in layout.descriptors)
        return 2 * sum(sizes) * layout.cells


def fit_codebook(
    rows: np.ndarray,
    settings: TrajectorySettings,
    fitting: CodebookSettings,
    descriptors: tuple[str, ...] = DESCRIPTORS,
    threads: int = 1,
) -> Codebook:
    """Fit a vocabulary for each of `descriptors` to sample rows. Any `threads` give one result.

    For an augmented codebook, each row is followed by its place.
    """
    # Loaded before the limit below is set, which reaches only the libraries present.
    import sklearn.cluster  # noqa: F401

    sizes = {
        name: settings.columns[name].stop - settings.columns[name].start for name in descriptors
    }
    needed = max(SAMPLES_PER_GAUSSIAN * fitting.gaussians, max(sizes.values()) // 2 + 1)
    if len(rows) < needed:
        raise KcfError(
            f"Too few samples: {len(rows)} trajectories, where a codebook of {fitting.gaussians}"
            f" Gaussians needs {needed}. Give more clips, or lower --gaussians."
        )

    def fit(name: str) -> Vocabulary:
        columns, outputs = settings.columns[name], sizes[name] // 2
        if name == "Trajectory":  # The fast preset's steps are cut from fewer.
            outputs = min(outputs, 2 * settings.steps)
        if fitting.is_augmented:
            with threadpool_limits(1, "openmp"):
                return _fit_augmented(rows, name, min(outputs, MOST_OUTPUTS), settings, fitting)
        projection = fit_projection(rows[:, columns].astype(np.float64), outputs, fitting.seed)
        points = projection.project(rows[:, columns])[:, :outputs]
        with threadpool_limits(1, "openmp"):  # this limit belongs to the thread
            return Vocabulary(projection, fit_mixture(points, fitting.gaussians, fitting.seed))

    longest_first = sorted(descriptors, key=lambda name: -sizes[name])
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        fitted = dict(zip(longest_first, pool.map(fit, longest_first), strict=True))
    return Codebook(settings, {name: fitted[name] for name in descriptors})


def _fit_augmented(
    rows: np.ndarray,
    name: str,
    outputs: int,
    settings: TrajectorySettings,
    fitting: CodebookSettings,
) -> Vocabulary:
    samples, mirror = rows[:, settings.columns[name]], mirror_matrix(name, settings)
    samples = samples.astype(np.float32)
    projection, parity = fit_mirrored_projection(samples, mirror, outputs, OUTPUT_VARIANCE)
    points = np.hstack([projection.project(samples)[:, :outputs], rows[:, settings.row_length :]])
    parity = np.append(parity, np.array(PLACE_PARITY, np.float32))
    mixture = fit_mirrored_mixture(points, parity, fitting.gaussians, fitting.seed)
    return Vocabulary(projection, mixture, parity)
