"""Training, predicting and cross-validating, from clips."""

import logging
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from kcfcli.core.encoding import classifier
from kcfcli.core.encoding.codebook import Codebook
from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.settings import ClassifierSettings, CodebookSettings, VectorSettings
from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.codebook import StoredCodebook
from kcfcli.core.formats.model import Model
from kcfcli.core.formats.npy import open_npy
from kcfcli.core.formats.predictions import Prediction
from kcfcli.core.formats.vector import origin_of, read_origin
from kcfcli.core.jobs.engine.task import Outcome
from kcfcli.core.jobs.recognition.codebooks import fit_codebooks
from kcfcli.core.jobs.recognition.dataset import Dataset, Fold
from kcfcli.core.jobs.recognition.reading import Corpus, Reader

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    """How to train. `codebook` is one to use, or how to fit one."""

    codebook: Codebook | CodebookSettings
    layout: VectorSettings
    svm: ClassifierSettings


def train_model(corpus: Corpus, dataset: Dataset, training: Training) -> Model:
    members = dataset.training_clips()
    [codebook] = _codebooks(corpus, [members], training)
    with _encoded(corpus, members, [codebook], training.layout) as (rows, [vectors]):
        kernels = classifier.linear_kernels(vectors, codebook.parts, corpus.cores)
        duals = _train(kernels, rows, members, dataset, training, corpus.cores)
        trained = duals.classifier(vectors)
    log.info("Trained on %d clips of %d classes.", len(rows), len(trained.classes))
    if duals.directed:
        log.info("Left and right are told apart for %s.", ", ".join(duals.directed))
    return Model(StoredCodebook(codebook, **vars(corpus.recipe.sampling)), training.layout, trained)


def predict_clips(corpus: Corpus, model: Model) -> list[Prediction]:
    """A prediction for each of the corpus's clips."""
    _refuse_foreign_vectors(corpus, model.stored, model.layout)
    work = partial(_clip_scores, model)
    predictions = [Prediction(clip.name, {}) for clip in corpus.clips]
    for number, scores in corpus.map(work, range(len(corpus.clips)), "encoding"):
        predictions[number].scores.update(zip(model.classifier.classes, scores, strict=True))
    return predictions


def cross_validate(
    corpus: Corpus, dataset: Dataset, folds: list[Fold], training: Training
) -> list[list[Prediction]]:
    """For each fold, the predictions for its test clips, by a model that never saw them."""
    codebooks = _codebooks(corpus, [fold.train for fold in folds], training)
    used = sorted({clip for fold in folds for clip in fold.train + fold.test})
    results = []
    with _encoded(corpus, used, codebooks, training.layout) as (rows, vector_sets):
        for fold in folds:
            if vector_sets:  # with a given codebook, one kernel serves every fold
                parts = codebooks[0].parts
                kernels = classifier.linear_kernels(vector_sets.pop(0), parts, corpus.cores)
            duals = _train(kernels, rows, fold.train, dataset, training, corpus.cores)
            predictions = [Prediction(corpus.clips[clip].name, {}) for clip in fold.test]
            for clip, prediction in zip(fold.test, predictions, strict=True):
                if clip in rows:
                    scores = duals.scores(kernels[:, rows[clip]]).tolist()
                    prediction.scores.update(zip(duals.classes, scores, strict=True))
            results.append(predictions)
    return results


def _codebooks(corpus: Corpus, sets: list[list[int]], training: Training) -> list[Codebook]:
    if isinstance(training.codebook, Codebook):
        stored = StoredCodebook(training.codebook, **vars(corpus.recipe.sampling))
        _refuse_foreign_vectors(corpus, stored, training.layout)
        return [training.codebook]
    if any(clip.kind == "vector" for clip in corpus.clips):
        raise OptionError("These clips are vectors already; give their --codebook.")
    return fit_codebooks(corpus, sets, training.codebook, training.layout.descriptors)


def _refuse_foreign_vectors(corpus: Corpus, stored: StoredCodebook, layout: VectorSettings) -> None:
    """Refuse vectors that say they were made otherwise. Their length alone may well fit."""
    wanted = origin_of(stored, layout)
    for clip in corpus.clips:
        with suppress(OSError):  # An unreadable clip is reported when its turn comes.
            origin = read_origin(Path(clip.path)) if clip.kind == "vector" else None
            if origin and origin.codebook != wanted.codebook:
                raise KcfError(
                    f"{clip.name} was made with another codebook; use the one that made it, or"
                    " encode the clip again with this one."
                )
            if origin and origin.layout != wanted.layout:
                raise KcfError(
                    f"{clip.name} was made with other --descriptors or another --pyramid; use"
                    " those that made it, or encode the clip again."
                )


def _train(
    kernels: np.ndarray,
    rows: dict[int, int],
    clips: list[int],
    dataset: Dataset,
    training: Training,
    threads: int,
) -> classifier.Duals:
    usable = [clip for clip in clips if clip in rows]
    labels = [dataset.labels[clip] for clip in usable]
    if lost := {dataset.labels[clip] for clip in clips} - set(labels):
        cause = f"No training clip of {', '.join(map(repr, sorted(lost)))} gave trajectories"
        if len(set(labels)) < 2:
            raise KcfError(f"{cause}, and a classifier needs two classes.")
        log.warning("%s, so the classifier lacks that class.", cause)
    members = np.array([rows[clip] for clip in usable])
    groups = [dataset.groups[clip] or clip for clip in usable]
    return classifier.train(kernels, members, labels, training.svm, threads, groups)


@contextmanager
def _encoded(
    corpus: Corpus, clips: Sequence[int], codebooks: list[Codebook], layout: VectorSettings
) -> Iterator[tuple[dict[int, int], list[np.ndarray]]]:
    """Give the row of each clip that has a vector, and the vectors under each codebook, on disk."""
    shape = (len(codebooks), len(clips), codebooks[0].vector_length(layout))
    work = partial(_clip_vectors, codebooks, layout)
    places, rows = {clip: row for row, clip in enumerate(clips)}, {}
    with tempfile.TemporaryFile(dir=corpus.cache.scratch) as file:
        file.truncate(4 * math.prod(shape))
        for clip, vectors in corpus.map(work, clips, "encoding"):
            rows[clip] = places[clip]
            for index, vector in enumerate(vectors):
                file.seek(vector.nbytes * (index * len(clips) + rows[clip]))
                file.write(vector.data)
        file.flush()
        yield rows, list(np.memmap(file, np.float32, "r", shape=shape))


def _clip_scores(model: Model, reader: Reader) -> list[float] | None:
    vectors = _clip_vectors([model.stored.codebook], model.layout, reader)
    return model.classifier.scores(vectors[0]).tolist() if vectors else None


def _clip_vectors(
    codebooks: list[Codebook], layout: VectorSettings, reader: Reader
) -> list[np.ndarray] | None:
    if reader.clip.kind == "vector":
        return _stored_vector(reader, codebooks[0], layout)
    encoders = [FisherEncoder(codebook, layout) for codebook in codebooks]

    def add(rows: np.ndarray) -> None:
        for encoder in encoders:
            encoder.add(rows)

    reader.read(add)
    return [encoder.vector() for encoder in encoders] if encoders[0].count else None


def _stored_vector(
    reader: Reader, codebook: Codebook, layout: VectorSettings
) -> list[np.ndarray] | None:
    vector, length = open_npy(Path(reader.clip.path)), codebook.vector_length(layout)
    if vector.size == 0:
        reader.outcome = Outcome("empty", 0, 0, "no trajectories: its vector is empty")
        return None
    if vector.shape != (length,) or vector.dtype.kind != "f":
        raise KcfError(
            f"{reader.clip.name} has shape {vector.shape}, and the codebook, --descriptors and"
            f" --pyramid give {length} values; use those that made it."
        )
    if not (np.isfinite(vector).all() and vector.any()):
        raise KcfError(f"{reader.clip.name} holds NaN, or only zeros; encode it again.")
    return [np.array(vector, np.float32)]
