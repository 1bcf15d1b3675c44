"""Plain twins of the encoder, and feature rows to try it on."""

import numpy as np
from scipy.special import logsumexp

from kcfcli.core.encoding.codebook import Codebook, Vocabulary
from kcfcli.core.encoding.mixture import Mixture
from kcfcli.core.encoding.projection import Projection
from kcfcli.core.formats.codebook import StoredCodebook, write_codebook
from kcfcli.core.formats.features.writer import open_features
from kcfcli.core.trajectories.settings import TrajectorySettings

SETTINGS = TrajectorySettings()


def random_rows(count, seed=0, kind=0, frames=(15, 40)):
    """Rows in frame order. Each kind has its own few clusters, as a class of clips would."""
    random = np.random.default_rng([seed, kind])
    centres = np.random.default_rng(kind).random((4, SETTINGS.row_length))
    rows = 0.2 * centres[random.integers(4, size=count)] + 0.2 * random.random((count, 436))
    rows[:, 0] = np.sort(random.integers(*frames, count))
    rows[:, 7:10] = random.uniform(0, 0.999, (count, 3))
    return rows.astype(np.float32)


def random_mixture(components, size, seed=0, spread=0.05):
    random = np.random.default_rng(seed)
    parts = (
        random.dirichlet(np.full(components, 5)),
        random.normal(0, spread, (components, size)),
        random.uniform(spread, 2 * spread, (components, size)) ** 2,
    )
    return Mixture(*(part.astype(np.float32) for part in parts))


def random_codebook(components=5):
    vocabularies = {}
    for seed, (name, columns) in enumerate(SETTINGS.columns.items()):
        size = columns.stop - columns.start
        axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(size, size // 2)))[0].T
        projection = Projection(np.full(size, 0.2, np.float32), axes.astype(np.float32))
        vocabularies[name] = Vocabulary(projection, random_mixture(components, size // 2, seed))
    return Codebook(SETTINGS, vocabularies)


def save_codebook(path, codebook, **rest):
    with path.open("wb") as file:
        write_codebook(file, StoredCodebook(codebook, **rest))
    return path


def save_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_features(path, SETTINGS) as write:
        write(rows)
    return path


def posteriors(points, mixture):
    """(n, K) posteriors, (n, K, D) standardised differences and (n,) log-likelihoods."""
    z = (points[:, None].astype(float) - mixture.means) / np.sqrt(mixture.variances)
    joint = np.log(mixture.weights) - (z**2 + np.log(2 * np.pi * mixture.variances)).sum(2) / 2
    likelihood = logsumexp(joint, axis=1)
    return np.exp(joint - likelihood[:, None]), z, likelihood


def plain_vector(rows, codebook):
    parts = []
    for name, vocabulary in codebook.vocabularies.items():
        pca, weights = vocabulary.projection, vocabulary.mixture.weights[:, None]
        points = (rows[:, SETTINGS.columns[name]].astype(float) - pca.mean) @ pca.axes.T
        q, z, _ = posteriors(points, vocabulary.mixture)
        q[q < 1e-6] = 0
        u = (q[..., None] * z).mean(0) / np.sqrt(weights)
        v = (q[..., None] * (z**2 - 1)).mean(0) / np.sqrt(2 * weights)
        gradient = np.concatenate([u.ravel(), v.ravel()])
        rooted = np.sign(gradient) * np.sqrt(np.abs(gradient))
        parts.append(rooted / np.linalg.norm(rooted))
    return np.concatenate(parts)


def cosine(a, b):
    a, b = a.astype(float), b.astype(float)
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)
