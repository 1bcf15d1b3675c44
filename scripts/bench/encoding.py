"""Feature text, Fisher encoding and EM on one thread, beside NumPy and scikit-learn."""

import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from kcfcli.core.encoding import em
from kcfcli.core.encoding.codebook import Codebook, fit_codebook
from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.mixture import Mixture
from kcfcli.core.encoding.projection import lane_padded
from kcfcli.core.encoding.settings import CodebookSettings
from kcfcli.core.formats.features.reader import read_clips
from kcfcli.core.formats.features.writer import open_features
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.recognition.clips import find_clips, read_clip
from scripts.bench.measure import print_table

RECIPE = Recipe()
SETTINGS = RECIPE.trajectories
ROWS = 100_000
EM_STEPS = 10
DENSE_CHUNK = 1024


def report(videos: list[Path]) -> None:
    blocks: list[np.ndarray] = []
    for clip in find_clips(videos):
        if sum(map(len, blocks)) < ROWS:
            read_clip(clip, RECIPE, lambda rows: blocks.append(rows.copy()))
    rows = np.concatenate(blocks)[:ROWS]
    title = f"CPU seconds for {len(rows):,} trajectories and {CodebookSettings.gaussians} Gaussians"
    with threadpool_limits(1):
        print_table(title, ["Step", "Ours", "Peer", "Speed", "Agreement"], _steps(rows))


def _steps(rows: np.ndarray) -> Iterator[list[str]]:
    for kind in ("txt", "txt.gz"):
        yield from _text(rows, kind)
    began = time.process_time()
    codebook = fit_codebook(rows, SETTINGS, CodebookSettings())
    yield _alone("Fit a codebook", time.process_time() - began)
    yield _encoding(rows, codebook)
    yield _em(rows, codebook)


def _alone(name: str, seconds: float) -> list[str]:
    return [name, f"{seconds:.2f}", "", "", ""]


def _beside(name: str, seconds: float, peer: float, agreement: str) -> list[str]:
    return [name, f"{seconds:.2f}", f"{peer:.2f}", f"{peer / seconds:.1f}×", agreement]


def _cpu_seconds(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _text(rows: np.ndarray, kind: str) -> Iterator[list[str]]:
    def write(path: Path) -> None:
        with open_features(path, SETTINGS, kind) as send:
            send(rows)

    def read(path: Path) -> int:
        clips = read_clips(path, SETTINGS.row_length)
        return sum(len(block) for _, blocks in clips for block in blocks)

    yield _alone(f"Write .{kind}", _cpu_seconds(lambda: write(Path(os.devnull))))
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, f"features.{kind}"))
        yield _alone(f"Read .{kind}", _cpu_seconds(lambda: read(path)))


def _encoding(rows: np.ndarray, codebook: Codebook) -> list[str]:
    def ours() -> np.ndarray:
        encoder = FisherEncoder(codebook, codebook.layout())
        encoder.add(rows)
        return encoder.vector()

    peer = _cpu_seconds(lambda: _dense_vector(rows, codebook))
    cosine = ours() @ _dense_vector(rows, codebook) / len(codebook.vocabularies)
    return _beside("Encode, beside dense NumPy", _cpu_seconds(ours), peer, f"cosine {cosine:.5f}")


def _dense_vector(rows: np.ndarray, codebook: Codebook) -> np.ndarray:
    """The usual NumPy form: log-posteriors and sums as products with [x, x², 1], in chunks."""
    parts = []
    for name, vocabulary in codebook.vocabularies.items():
        pca, mixture = vocabulary.projection, vocabulary.mixture
        weights, means, variances = mixture.weights, mixture.means, mixture.variances
        constant = np.log(weights + 1e-30) - (np.log(variances) + means**2 / variances).sum(1) / 2
        table = np.vstack([(means / variances).T, -0.5 / variances.T, constant])
        sums = np.zeros(table.T.shape)
        for start in range(0, len(rows), DENSE_CHUNK):
            x = (rows[start : start + DENSE_CHUNK, SETTINGS.columns[name]] - pca.mean) @ pca.axes.T
            powers = np.hstack([x, x * x, np.ones_like(x[:, :1])])
            q = powers @ table
            q -= q.max(axis=1, keepdims=True)
            np.exp(np.maximum(q, -30, out=q), out=q)
            q /= q.sum(axis=1, keepdims=True)
            sums += q.T @ powers
        first, second, mass = np.hsplit(sums, [means.shape[1], 2 * means.shape[1]])
        u = (first - mass * means) / np.sqrt(variances)
        v = ((second - 2 * means * first + mass * means**2) / variances - mass) / np.sqrt(2)
        gradient = (np.stack([u, v]) / np.sqrt(weights + 1e-30)[:, None]).ravel()
        parts.append(np.sign(gradient) * np.sqrt(np.abs(gradient) / np.abs(gradient).sum()))
    return np.concatenate(parts)


def _em(rows: np.ndarray, codebook: Codebook) -> list[str]:
    """Both start from one mixture, and scikit-learn scores both results."""
    pca, components = codebook.vocabularies["HOG"].projection, CodebookSettings.gaussians
    points = pca.project(rows, SETTINGS.columns["HOG"].start)[:, : len(pca.axes)].copy()
    floor = em.variance_floor(points)
    start = em.start_mixture(points, components, floor, seed=0)

    def ours() -> Mixture:
        mixture, padded = start, lane_padded(points)
        for _ in range(EM_STEPS):
            mixture, _ = em.em_step(mixture, padded, floor)
        return mixture

    peer = GaussianMixture(
        components,
        covariance_type="diag",
        tol=0,
        max_iter=EM_STEPS,
        init_params="random_from_data",  # the cheapest, and overridden
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=1 / start.variances,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer_seconds = _cpu_seconds(lambda: peer.fit(points), runs=2)
    theirs, fitted = peer.score(points), ours()
    peer.weights_, peer.means_ = fitted.weights, fitted.means
    peer.precisions_cholesky_ = fitted.variances**-0.5
    agreement = f"log-likelihood {peer.score(points):.3f} and {theirs:.3f}"
    name = f"{EM_STEPS} EM steps on HOG, beside scikit-learn"
    return _beside(name, _cpu_seconds(ours), peer_seconds, agreement)
