"""Training, predicting and cross-validating, from clips."""

import logging
import math
import statistics
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kcfcli.core.encoding import classifier
from kcfcli.core.encoding.calibration import calibrate
from kcfcli.core.encoding.codebook import Codebook
from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.settings import (
    ENCODINGS,
    WHOLE,
    ClassifierSettings,
    CodebookSettings,
    Grid,
    VectorSettings,
    with_defaults,
)
from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.codebook import StoredCodebook
from kcfcli.core.formats.model import Model
from kcfcli.core.formats.npy import open_npy
from kcfcli.core.formats.predictions import Prediction
from kcfcli.core.formats.vector import origin_of, read_origin
from kcfcli.core.jobs.engine.task import Outcome
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.recognition.clips import open_clip
from kcfcli.core.jobs.recognition.codebooks import fit_codebooks
from kcfcli.core.jobs.recognition.dataset import Dataset, Fold
from kcfcli.core.jobs.recognition.reading import Corpus, Reader
from kcfcli.core.jobs.settings import Sampling
from kcfcli.core.jobs.vectors import load_encoding
from kcfcli.core.trajectories.settings import DESCRIPTORS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    """How to train. `codebook` is one to use, or how to fit one."""

    codebook: Codebook | CodebookSettings
    layout: VectorSettings
    svm: ClassifierSettings


def plan_training(
    given: Mapping[str, Any],
    encoding: str,
    codebook: Path | None,
    descriptors: tuple[str, ...] | None,
    pyramid: tuple[Grid, ...] | None,
    svm: ClassifierSettings,
) -> tuple[Recipe, Training]:
    """How to extract and train, with the defaults that follow from the options or the codebook.

    Args:
        given: The fields of the trajectory, sampling and codebook settings that the user gave.
        encoding: Of a new codebook, unless it is given.
    """
    fitting_names = {field.name for field in fields(CodebookSettings)}
    if codebook is None:
        trajectories, fitting = with_defaults({"encoding": encoding, **given})
        trajectories.refuse_unused(given)
        layout = VectorSettings(descriptors or DESCRIPTORS, pyramid or WHOLE)
        sampling = Sampling(given.get("max_side"), given.get("fps"))
        return Recipe(trajectories, sampling), Training(fitting, layout, svm)
    if given.keys() & fitting_names - {"seed", "encoding"}:
        raise OptionError("--codebook is fitted already; drop -K, --samples, --sample-clips.")
    stored, layout = load_encoding(codebook, descriptors, pyramid)
    if given.get("encoding") not in (None, ENCODINGS[stored.codebook.is_augmented]):
        raise OptionError(f"The codebook's encoding isn't {given['encoding']}; drop --encoding.")
    extraction = {name: value for name, value in given.items() if name not in fitting_names}
    return Recipe.of(stored).agreeing_with(extraction), Training(stored.codebook, layout, svm)


def train_model(corpus: Corpus, dataset: Dataset, training: Training) -> Model:
    members = dataset.training_clips()
    [codebook] = _codebooks(corpus, [members], training)
    with _encoded(corpus, members, [codebook], training.layout) as (rows, [vectors]):
        kernels = classifier.linear_kernels(vectors, codebook.parts, corpus.cores)
        duals, temperature = _train(kernels, rows, members, dataset, training, corpus.cores)
        trained = duals.classifier(vectors)
    log.info("Trained on %d clips of %d classes.", len(rows), len(trained.classes))
    if duals.directed:
        log.info("Left and right are told apart for %s.", ", ".join(duals.directed))
    stored = StoredCodebook(codebook, **vars(corpus.recipe.sampling))
    return Model(stored, training.layout, trained, temperature, *_median_clip(corpus, rows))


def encode_clips(corpus: Corpus, stored: StoredCodebook, layout: VectorSettings) -> np.ndarray:
    """(clips, length) the corpus's vectors, with zeros for a clip that gives none."""
    _refuse_foreign_vectors(corpus, stored, layout)
    vectors = np.zeros((len(corpus.clips), stored.codebook.vector_length(layout)), np.float32)
    work = partial(_clip_vectors, [stored.codebook], layout)
    for number, [vector] in corpus.map(work, range(len(vectors)), "encoding"):
        vectors[number] = vector
    return vectors


def predict_clips(corpus: Corpus, model: Model, calibrated: bool = False) -> list[Prediction]:
    """A prediction for each of the corpus's clips, which gives probabilities if `calibrated`."""
    _refuse_foreign_vectors(corpus, model.stored, model.layout)
    temperature = model.calibrated_temperature() if calibrated else None
    work = partial(_clip_scores, model)
    predictions = [Prediction(clip.name, {}, temperature=temperature) for clip in corpus.clips]
    for number, scores in corpus.map(work, range(len(corpus.clips)), "encoding"):
        predictions[number].scores.update(zip(model.classifier.classes, scores, strict=True))
    return predictions


def cross_validate(
    corpus: Corpus, dataset: Dataset, folds: list[Fold], training: Training, calibrated: bool
) -> list[Prediction]:
    """The predictions for each fold's test clips in turn, by a model that never saw them."""
    codebooks = _codebooks(corpus, [fold.train for fold in folds], training)
    used = sorted({clip for fold in folds for clip in fold.train + fold.test})
    predictions = []
    with _encoded(corpus, used, codebooks, training.layout) as (rows, vector_sets):
        for fold in folds:
            if vector_sets:  # with a given codebook, one kernel serves every fold
                parts = codebooks[0].parts
                kernels = classifier.linear_kernels(vector_sets.pop(0), parts, corpus.cores)
            duals, temperature = _train(
                kernels, rows, fold.train, dataset, training, corpus.cores, calibrated
            )
            for clip in fold.test:
                own = duals.scores(kernels[:, rows[clip]]).tolist() if clip in rows else []
                scores = dict(zip(duals.classes, own, strict=False))
                name, truth = corpus.clips[clip].name, dataset.labels[clip]
                predictions.append(Prediction(name, scores, truth, fold.name, temperature))
    return predictions


def _median_clip(corpus: Corpus, numbers: Iterable[int]) -> tuple[int | None, float | None]:
    """The frames and the rate of the clip of median length, as far as they are known."""
    lengths = [(frames, number) for number in numbers if (frames := corpus.outcomes[number].frames)]
    if not lengths:
        return None, None
    frames, number = statistics.median_low(lengths)
    clip = corpus.clips[number]
    with suppress(KcfError):  # It may have been moved during a long run.
        return frames, open_clip(clip).rate if clip.kind == "video" else None
    return frames, None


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
    calibrated: bool = True,
) -> tuple[classifier.Duals, float | None]:
    """The SVM of some clips and, if it is to be `calibrated`, its temperature."""
    usable = [clip for clip in clips if clip in rows]
    labels = [dataset.labels[clip] for clip in usable]
    if lost := {dataset.labels[clip] for clip in clips} - set(labels):
        cause = f"No training clip of {', '.join(map(repr, sorted(lost)))} gave trajectories"
        if len(set(labels)) < 2:
            raise KcfError(f"{cause}, and a classifier needs two classes.")
        log.warning("%s, so the classifier lacks that class.", cause)
    members = np.array([rows[clip] for clip in usable])
    groups = [dataset.groups[clip] or clip for clip in usable]
    problem = kernels, members, labels, training.svm, threads, groups
    return classifier.train(*problem), calibrate(*problem) if calibrated else None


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

    first, last = math.inf, -math.inf

    def add(rows: np.ndarray) -> None:
        nonlocal first, last
        first, last = rows[:, 0].min(initial=first), rows[:, 0].max(initial=last)
        for encoder in encoders:
            encoder.add(rows)

    reader.read(add)
    if reader.clip.kind == "features" and encoders[0].count:
        frames = int(last - first) + reader.recipe.trajectories.steps + 1
        reader.outcome = reader.outcome._replace(frames=frames)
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
