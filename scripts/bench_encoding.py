"""Time feature text, Fisher encoding, EM and the SVM, against peers measured in the same run.

    python scripts/bench_encoding.py [CLIP...]    # videos or feature files; else generated video
    python scripts/bench_encoding.py --svm        # UCF101's size: minutes, and 6 GB of disk

All but the SVM run on one thread, and give the least CPU time of a few runs.
"""

import io
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
from make_samples import moving_scene, write_video
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from kcfcli.core.encoding import classifier, em
from kcfcli.core.encoding.codebook import Codebook, fit_codebook
from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.mixture import Mixture
from kcfcli.core.encoding.projection import lane_padded
from kcfcli.core.encoding.settings import ClassifierSettings, CodebookSettings
from kcfcli.core.formats.features.reader import read_features
from kcfcli.core.formats.features.writer import feature_writer
from kcfcli.core.jobs.recognition.clips import find_clips, read_clip
from kcfcli.core.jobs.recognition.recipe import Recipe
from kcfcli.core.threads import usable_cores

RECIPE = Recipe()
SETTINGS = RECIPE.trajectories
ROWS = 100_000
EM_STEPS = 10
DENSE_CHUNK = 1024
UCF_CLIPS, UCF_CLASSES, UCF_LENGTH = 13_320, 101, 109_056


def cpu_seconds(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def report(name: str, seconds: float, peer: float | None = None) -> None:
    ratio = f"  {peer / seconds:5.1f}x the peer" if peer else ""
    print(f"{name:44}{seconds:7.3f} s{ratio}")


def gather_rows(inputs: tuple[Path, ...], folder: Path) -> np.ndarray:
    if not inputs:
        inputs = (folder / "generated.mp4",)
        write_video(inputs[0], moving_scene("circle", 480, 360, 400, objects=4))
    blocks: list[np.ndarray] = []
    for clip in find_clips(inputs):
        if sum(map(len, blocks)) < ROWS:
            read_clip(clip, RECIPE, lambda rows: blocks.append(rows.copy()), usable_cores())
    return np.concatenate(blocks)[:ROWS]


def time_text(rows: np.ndarray, folder: Path) -> None:
    class Discard(io.BytesIO):
        def write(self, data: object) -> int:
            return 0

    def write(stream: io.BytesIO, kind: str) -> None:
        with feature_writer(stream, SETTINGS, kind) as send:
            send(rows)

    for kind in ("txt", "txt.gz"):
        path = folder / f"features.{kind}"
        with path.open("wb") as file:
            write(file, kind)
        report(f"write .{kind}", cpu_seconds(lambda kind=kind: write(Discard(), kind)))
        blocks = lambda path=path: read_features(path, SETTINGS.row_length)  # noqa: E731
        report(f"read .{kind}", cpu_seconds(lambda blocks=blocks: sum(map(len, blocks()))))


def dense_vector(rows: np.ndarray, codebook: Codebook) -> np.ndarray:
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


def time_encoding(rows: np.ndarray, codebook: Codebook) -> None:
    def ours() -> np.ndarray:
        encoder = FisherEncoder(codebook, codebook.layout())
        encoder.add(rows)
        return encoder.vector()

    peer = cpu_seconds(lambda: dense_vector(rows, codebook))
    report("encode, dense float32 NumPy", peer)
    report("encode", cpu_seconds(ours), peer)
    print(f"  cosine of the two: {ours() @ dense_vector(rows, codebook) / 5:.6f}")


def time_em(rows: np.ndarray, codebook: Codebook) -> None:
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
        peer_seconds = cpu_seconds(lambda: peer.fit(points), runs=2)
    report(f"{EM_STEPS} EM steps on HOG, scikit-learn (float32)", peer_seconds)
    report(f"{EM_STEPS} EM steps on HOG", cpu_seconds(ours), peer_seconds)
    theirs, fitted = peer.score(points), ours()
    peer.weights_, peer.means_ = fitted.weights, fitted.means
    peer.precisions_cholesky_ = fitted.variances**-0.5
    print(f"  log-likelihood a point: {peer.score(points):.3f}, scikit-learn's {theirs:.3f}")


def time_svm(folder: Path) -> None:
    """Train as `kcf classify train` does, on unit vectors that lean slightly to their class."""
    random, path = np.random.default_rng(0), folder / "vectors"
    centres = random.standard_normal((UCF_CLASSES, UCF_LENGTH), np.float32)

    def draw(clip: int) -> np.ndarray:
        vector = random.standard_normal(UCF_LENGTH, np.float32) + 0.2 * centres[clip % UCF_CLASSES]
        return vector * (5**0.5 / np.linalg.norm(vector))

    with path.open("wb") as file:
        for clip in range(UCF_CLIPS):
            file.write(draw(clip).data)
    vectors = np.memmap(path, np.float32, "r", shape=(UCF_CLIPS, UCF_LENGTH))
    labels = [f"{clip % UCF_CLASSES:03}" for clip in range(UCF_CLIPS)]
    threads, wall, cpu = usable_cores(), time.perf_counter(), time.process_time()
    kernel = classifier.linear_kernel(vectors, threads)
    report(f"kernel of {UCF_CLIPS} x {UCF_LENGTH}, CPU", time.process_time() - cpu)
    duals = classifier.train(kernel, np.arange(UCF_CLIPS), labels, ClassifierSettings(), threads)
    trained = duals.classifier(vectors)
    report(f"with {UCF_CLASSES} SVMs and their weights, CPU", time.process_time() - cpu)
    report(f"wall time on {threads} threads", time.perf_counter() - wall)
    right = sum(trained.scores(draw(clip)).argmax() == clip for clip in range(UCF_CLASSES))
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(
        f"  peak memory {peak:.1f} GB, mapped vectors included; {right} of {UCF_CLASSES} new right"
    )


@click.command(help=__doc__)
@click.argument("inputs", metavar="[CLIP]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--svm", is_flag=True, help="Time the SVM stage in place of the rest.")
def main(inputs: tuple[Path, ...], svm: bool) -> None:
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        if svm:
            time_svm(Path(name))
            return
        rows = gather_rows(inputs, Path(name))
        print(f"{len(rows)} trajectories, {CodebookSettings.gaussians} Gaussians")
        time_text(rows, Path(name))
        start = time.process_time()
        codebook = fit_codebook(rows, SETTINGS, CodebookSettings())
        report("fit the codebook", time.process_time() - start)
        time_encoding(rows, codebook)
        time_em(rows, codebook)


if __name__ == "__main__":
    main()
