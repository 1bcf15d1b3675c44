"""Fitting a mixture by expectation-maximisation."""

import warnings

import numpy as np

from kcfcli.core.encoding.mixture import FAINT, NEGLIGIBLE, Mixture
from kcfcli.core.encoding.projection import lane_padded
from kcfcli.core.encoding.statistics import Statistics, moments

START_POINTS = 40  # for each component, given to k-means
START_STEPS = 10
ROUGH_STRIDE = 4  # The early steps do as well on every fourth point,
ROUGH_POINTS = 150  # if that leaves this many for each component.
MAX_STEPS = 100
TOLERANCE = 2e-4  # the least gain worth another step, in log-likelihood a point and dimension
VARIANCE_FLOOR = 0.01  # of the points' own variance: stops a component shrinking onto duplicates
# An augmented vector scales every component up alike. Narrow ones would each fit one training clip,
# and where clips are few they would drown the classes in noise.
MIRRORED_VARIANCE_FLOOR = 0.5


def fit_mixture(points: np.ndarray, components: int, seed: int) -> Mixture:
    """Fit a mixture to (n, D) float32 points."""
    floor = variance_floor(points)
    return _refined(start_mixture(points, components, floor, seed), points, floor, None)


def fit_mirrored_mixture(
    points: np.ndarray, parity: np.ndarray, components: int, seed: int
) -> Mixture:
    """Fit a mixture whose second half is the first's mirror image, `parity` times its means.

    The result is that of fitting the points together with their own mirror images.
    """
    # k-means sees one of each point's two images, from the same side of an odd axis.
    is_turned = points[:, np.argmax(parity < 0), np.newaxis] < 0
    one_sided = np.where(is_turned, points * parity, points)
    floor = variance_floor(np.vstack([points[::2], points[1::2] * parity]), MIRRORED_VARIANCE_FLOOR)
    half = start_mixture(one_sided, (components + 1) // 2, floor, seed)
    mixture = _paired(half.weights, half.means, half.variances, parity)
    return _refined(mixture, points, floor, parity)


def variance_floor(points: np.ndarray, share: float = VARIANCE_FLOOR) -> np.ndarray:
    """(D,) the least variance of a component, positive even where the points don't vary."""
    variances = points.var(axis=0, dtype=np.float64)
    return share * np.maximum(variances, 1e-6 * variances.max() + 1e-12)


def start_mixture(points: np.ndarray, components: int, floor: np.ndarray, seed: int) -> Mixture:
    """Equal components at the k-means centres of some of the points."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    chosen = np.random.default_rng(seed).permutation(len(points))[: START_POINTS * components]
    with warnings.catch_warnings():
        # With fewer distinct points than centres, some coincide, which does no harm.
        warnings.simplefilter("ignore", ConvergenceWarning)
        k_means = KMeans(components, n_init=1, max_iter=START_STEPS, random_state=seed)
        k_means.fit(points[chosen])
    centres = k_means.cluster_centers_
    spread = np.maximum((points[chosen] - centres[k_means.labels_]).var(axis=0), floor)
    return _mixture(np.ones(components), centres, np.tile(spread, (components, 1)))


def em_step(
    mixture: Mixture, points: np.ndarray, floor: np.ndarray, parity: np.ndarray | None = None
) -> tuple[Mixture, float]:
    """A better mixture for lane-padded points, and their mean log-likelihood under the old one.

    With a `parity`, each component learns from its mirror image's points too.
    """
    statistics = Statistics(mixture, least=NEGLIGIBLE if parity is None else FAINT)
    statistics.add(points)
    mass, first, second = moments(statistics.sums[0].astype(np.float64), mixture)
    half = len(mass) // 2
    if parity is not None:
        mass, second = mass[:half] + mass[half:], second[:half] + second[half:]
        first = first[:half] + parity * first[half:]
    divisor = np.maximum(mass, 1e-12)  # a component without points stays where it is
    shift = first / divisor
    variances = np.maximum(second / divisor - shift**2, floor)
    parts = mass[:, 0], mixture.means[: len(mass)] + shift, variances
    better = _mixture(*parts) if parity is None else _paired(*parts, parity)
    return better, statistics.log_likelihood / len(points)


def _refined(
    mixture: Mixture, points: np.ndarray, floor: np.ndarray, parity: np.ndarray | None
) -> Mixture:
    fitted = len(mixture.weights) // (1 if parity is None else 2)
    if len(points) >= ROUGH_STRIDE * ROUGH_POINTS * fitted:
        mixture = _converged(mixture, points[::ROUGH_STRIDE], floor, parity)
    return _converged(mixture, points, floor, parity)


def _converged(
    mixture: Mixture, points: np.ndarray, floor: np.ndarray, parity: np.ndarray | None
) -> Mixture:
    padded, previous = lane_padded(points), -np.inf
    for _ in range(MAX_STEPS):
        mixture, likelihood = em_step(mixture, padded, floor, parity)
        if likelihood - previous < TOLERANCE * points.shape[1]:
            break
        previous = likelihood
    return mixture


def _paired(
    mass: np.ndarray, means: np.ndarray, variances: np.ndarray, parity: np.ndarray
) -> Mixture:
    return _mixture(
        np.tile(mass, 2), np.vstack([means, means * parity]), np.tile(variances, (2, 1))
    )


def _mixture(mass: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Mixture:
    return Mixture(*(each.astype(np.float32) for each in (mass / mass.sum(), means, variances)))
