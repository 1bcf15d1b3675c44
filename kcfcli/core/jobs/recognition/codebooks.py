"""Fitting codebooks to clips."""

import logging
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from kcfcli.core.encoding.codebook import Codebook, fit_codebook
from kcfcli.core.encoding.places import Placed, Placer
from kcfcli.core.encoding.projection import fit_projection
from kcfcli.core.encoding.sampling import EvenSample, Reservoir
from kcfcli.core.encoding.settings import CodebookSettings, WindowSettings
from kcfcli.core.encoding.windows import WindowEncoder, WindowReduction
from kcfcli.core.errors import KcfError
from kcfcli.core.formats.halves import halved
from kcfcli.core.jobs.recognition.reading import Corpus, Reader
from kcfcli.core.trajectories.settings import DESCRIPTORS

SPARE = 4  # times its even share that a clip may give, to make up for clips with few rows
FEWEST_CLIPS = 32  # sampled however small the cache
CACHE_SHARE = 0.8  # leaves room for clips longer than the first

log = logging.getLogger(__name__)


def fit_codebooks(
    corpus: Corpus,
    training_sets: Sequence[Sequence[int]],
    fitting: CodebookSettings,
    descriptors: tuple[str, ...] = DESCRIPTORS,
    *,
    again: bool = True,
) -> list[Codebook]:
    """A codebook for each set of clips, from those clips alone, with one reading of each clip.

    Args:
        again: Whether the clips will be read once more. Then no more are sampled than the cache
            has room for, so that none is extracted twice.
    """
    rank = _random_order(corpus, fitting.seed).__getitem__
    chosen = [sorted(clips, key=rank)[: fitting.clips] for clips in training_sets]
    everyone = sorted(set().union(*chosen), key=rank)
    size = fitting.samples * len(everyone) // min(map(len, chosen))
    size += size // 4 * (len(chosen) > 1)  # the clips held out may be the long ones
    most = min(fitting.samples, max(SPARE * size // len(everyone), size // FEWEST_CLIPS, 1000))
    work, sample = partial(_sample_rows, most, fitting), EvenSample(size)

    def take(clips: list[int]) -> None:
        for number, rows in corpus.map(work, clips, "sampling", again=again):
            sample.add(number, rows)

    first = sorted({clip for clips in chosen for clip in clips[:FEWEST_CLIPS]}, key=rank)
    rest = [clip for clip in everyone if clip not in first]
    take(first)
    take(_fitting_in_cache(corpus, first, rest) if again else rest)

    codebooks = []
    for index, clips in enumerate(chosen, 1):
        rows = sample.draw(fitting.samples, clips)
        which = f"codebook {index} of {len(chosen)}" if len(chosen) > 1 else "the codebook"
        log.info("Fitting %s to %d trajectories.", which, len(rows))
        settings = corpus.recipe.trajectories
        codebooks.append(fit_codebook(rows, settings, fitting, descriptors, corpus.cores))
    return codebooks


def fit_windows(
    corpus: Corpus, codebook: Codebook, fitting: CodebookSettings, window: WindowSettings
) -> WindowReduction:
    """The PCA of the Fisher vectors of windows drawn evenly from the clips."""
    clips = list(_random_order(corpus, fitting.seed))[: fitting.clips]
    most = min(window.samples, SPARE * window.samples // len(clips) + 1)
    work = partial(_sample_windows, codebook, window.frames, most, fitting.seed)
    sample = EvenSample(window.samples)
    for number, vectors in corpus.map(work, clips, "windows"):
        sample.add(number, vectors)
    vectors = sample.draw(window.samples, clips).astype(np.float32)
    if len(vectors) <= window.values or vectors.shape[1] < window.values:
        raise KcfError(
            f"Too few samples: {len(vectors)} windows of {vectors.shape[1]} values can't be reduced"
            f" to {window.values}. Give more or longer clips, or lower --window-values."
        )
    with threadpool_limits(1):
        return WindowReduction(window.frames, fit_projection(vectors, window.values, fitting.seed))


def _random_order(corpus: Corpus, seed: int) -> dict[int, int]:
    """Each clip's rank. One order serves all sets, so that those that overlap choose alike."""
    clips = np.random.default_rng(seed).permutation(len(corpus.clips)).tolist()
    return {clip: rank for rank, clip in enumerate(clips)}


def _fitting_in_cache(corpus: Corpus, read: list[int], unread: list[int]) -> list[int]:
    """As many of `unread` as should fit in the cache, to judge by the clips that were read."""
    videos = [clip for clip in read if corpus.clips[clip].kind == "video"]
    rows = sum(corpus.outcomes[clip].trajectories or 0 for clip in videos)
    room = CACHE_SHARE * corpus.cache.row_capacity * len(read) / rows if rows else math.inf
    if room >= len(read) + len(unread) or not unread:
        return unread
    count = max(int(room) - len(read), 0)
    log.info(
        "The cache has room for a sample of %d clips; the rest are streamed.", len(read) + count
    )
    return unread[:count]


def _sample_rows(size: int, fitting: CodebookSettings, reader: Reader) -> np.ndarray | None:
    """A sample of a clip's rows, each followed by its place if the codebook is augmented."""
    sample, placer = Reservoir(size, (fitting.seed, reader.number)), Placer()

    def keep(placed: Placed | None) -> None:
        if placed:
            sample.add(np.hstack([halved(part) for part in placed]))

    if fitting.is_augmented:
        reader.read(lambda rows: keep(placer.add(rows)), several=True)
        keep(placer.flush())
    else:
        reader.read(lambda rows: sample.add(halved(rows)), several=True)
    return sample.rows()


def _sample_windows(
    codebook: Codebook, frames: int, size: int, seed: int, reader: Reader
) -> np.ndarray | None:
    sample = Reservoir(size, (seed, reader.number))

    def keep(vector: np.ndarray | None) -> None:
        if vector is not None:
            sample.add(halved(vector[None]))

    encoder = WindowEncoder(codebook, frames, keep)
    reader.read(encoder.add)
    encoder.finish()
    return sample.rows()
