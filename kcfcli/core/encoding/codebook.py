"""A codebook: a PCA and a mixture for each descriptor."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from kcfcli.core.encoding.em import fit_mixture
from kcfcli.core.encoding.mixture import Mixture
from kcfcli.core.encoding.projection import Projection, fit_projection
from kcfcli.core.encoding.settings import (
    SAMPLES_PER_GAUSSIAN,
    WHOLE,
    CodebookSettings,
    Grid,
    VectorSettings,
)
from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.trajectories.settings import DESCRIPTORS, TrajectorySettings


@dataclass(frozen=True)
class Vocabulary:
    """One descriptor's PCA, and the mixture over its outputs."""

    projection: Projection
    mixture: Mixture

    def __post_init__(self) -> None:
        outputs, size = len(self.projection.axes), self.mixture.means.shape[1]
        if outputs != size:
            raise ValueError(f"a PCA gives {outputs} values and its mixture takes {size}")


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
    """Fit a vocabulary for each of `descriptors` to sample rows. Any `threads` give one result."""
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
        projection = fit_projection(rows[:, columns].astype(np.float64), outputs, fitting.seed)
        points = projection.project(rows[:, columns])[:, :outputs]
        with threadpool_limits(1, "openmp"):  # this limit belongs to the thread
            return Vocabulary(projection, fit_mixture(points, fitting.gaussians, fitting.seed))

    longest_first = sorted(descriptors, key=lambda name: -sizes[name])
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        fitted = dict(zip(longest_first, pool.map(fit, longest_first), strict=True))
    return Codebook(settings, {name: fitted[name] for name in descriptors})
