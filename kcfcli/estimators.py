"""Fisher vectors and the action classifier, as scikit-learn estimators whose samples are clips."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from kcfcli.core.arguments import checked_path, make, naming_keywords, plain, plain_fields
from kcfcli.core.encoding.calibration import OUTSIDE
from kcfcli.core.encoding.settings import (
    ENCODINGS,
    ClassifierSettings,
    CodebookSettings,
    VectorSettings,
    parse_descriptors,
    parse_pyramid,
)
from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.atomic import atomic_write, check_outputs
from kcfcli.core.formats.codebook import StoredCodebook, write_codebook
from kcfcli.core.formats.model import load_model, write_model
from kcfcli.core.formats.predictions import Prediction
from kcfcli.core.formats.segments import SEGMENT_COLUMNS, SPAN_COLUMNS, Scan
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.fingerprint import changed_fields
from kcfcli.core.jobs.engine.task import Outcome, Task
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.recognition import classify
from kcfcli.core.jobs.recognition.codebooks import fit_codebooks
from kcfcli.core.jobs.recognition.dataset import Dataset
from kcfcli.core.jobs.recognition.reading import Corpus, failure_message
from kcfcli.core.jobs.recognition.render import open_render
from kcfcli.core.jobs.recognition.samples import sample_clips, video_clips
from kcfcli.core.jobs.recognition.scan import scan_videos
from kcfcli.core.jobs.recognition.settings import MAX_CLIPS, Resources, ScanSettings
from kcfcli.core.jobs.settings import Sampling, position
from kcfcli.core.jobs.vectors import load_encoding
from kcfcli.core.trajectories.settings import TrajectorySettings

FilePath = str | os.PathLike[str]
Samples = Iterable[FilePath | Sequence[np.ndarray] | np.ndarray]

_SPAN_TYPES = {"start": int, "end": int, "start_time": float, "end_time": float}


# The dataclasses only write `__init__`. Comparing and printing are left to scikit-learn.
@dataclass(eq=False, repr=False, kw_only=True)
class _ClipEstimator(BaseEstimator):
    preset: str | None = None
    encoding: str | None = None
    gaussians: int | None = None
    samples: int | None = None
    sample_clips: int | None = None
    descriptors: str | None = None
    pyramid: str | None = None
    max_side: int | None = None
    fps: float | None = None
    extraction: Mapping[str, Any] | None = None
    codebook: FilePath | None = None
    cache: FilePath | None = None
    cache_size: float | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = CodebookSettings.seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _plan(self, encoding: str, svm: ClassifierSettings) -> tuple[Recipe, classify.Training]:
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        extraction = self.extraction or {}
        if not isinstance(extraction, Mapping):
            raise OptionError(f"extraction is {extraction!r:.60}; give a dict of options.")
        given = plain_fields(TrajectorySettings, {**extraction, **_given(preset=self.preset)})
        given |= plain_fields(Sampling, _given(max_side=self.max_side, fps=self.fps))
        fitting = _given(
            encoding=self.encoding,
            gaussians=self.gaussians,
            samples=self.samples,
            clips=plain("sample_clips", self.sample_clips, int | None),
            seed=plain("random_state", seed, int),
        )
        descriptors = plain("descriptors", self.descriptors, str | None)
        pyramid = plain("pyramid", self.pyramid, str | None)
        return classify.plan_training(
            given | plain_fields(CodebookSettings, fitting),
            encoding,
            checked_path("codebook", self.codebook) if self.codebook else None,
            None if descriptors is None else parse_descriptors(descriptors),
            None if pyramid is None else parse_pyramid(pyramid),
            svm,
        )

    def _corpus(self, clips: Sequence[Clip], recipe: Recipe) -> Corpus:
        """With one job no process is spawned, so by default a script needs no `__main__` guard."""
        if (jobs := plain("n_jobs", self.n_jobs, int | None)) == 0:
            raise OptionError("n_jobs is 0; give a number of cores, or -1 for all.")
        cache = checked_path("cache", self.cache) if self.cache else None
        size = plain("cache_size", self.cache_size, float | None)
        return Corpus(
            clips, recipe, Resources(effective_n_jobs(jobs), cache, size), _stop_on_failure
        )

    @classmethod
    def _describing(cls, stored: StoredCodebook, layout: VectorSettings, **parameters: Any) -> Self:
        """An estimator whose clones extract and encode as a file says."""
        codebook, extraction = stored.codebook, changed_fields(stored.codebook.settings)
        if codebook.is_augmented:
            extraction["split_shots"] = codebook.settings.split_shots
        return cls(
            preset=str(extraction.pop("preset", TrajectorySettings.preset)),
            encoding=ENCODINGS[codebook.is_augmented],
            gaussians=max(len(each.mixture.weights) for each in codebook.vocabularies.values()),
            descriptors=",".join(layout.descriptors),
            pyramid=",".join("x".join(map(str, grid)) for grid in layout.pyramid),
            max_side=stored.max_side,
            fps=stored.fps,
            extraction=extraction or None,
            **parameters,
        )


@dataclass(eq=False, repr=False, kw_only=True)
class FisherVectors(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _ClipEstimator):
    """Turns clips into Fisher vectors, as `kcf codebook` and `kcf encode` do.

    A sample is the path of a video, an image folder or a feature file, or a sequence of grey or
    BGR uint8 frames. None for a parameter means the commands' default, or the codebook's value.

    Args:
        preset, encoding, gaussians, samples, sample_clips, descriptors, pyramid, max_side, fps,
            cache, cache_size: As the commands' options of these names.
        extraction: Other fields of `TrajectorySettings`, such as {"stabilize": False}.
        codebook: A codebook or model file to use, in place of fitting one.
        n_jobs: Worker processes, or -1 for one on each core. By default there are none.
        random_state: The commands' `--seed`.

    Attributes:
        codebook_, layout_: The fitted codebook, and what its vectors hold.
    """

    @naming_keywords()
    def fit(self, X: Samples, y: object = None) -> Self:
        """Fit the codebook to the clips."""
        recipe, training = self._plan(CodebookSettings.encoding, ClassifierSettings())
        clips, layout = sample_clips(X), training.layout
        if isinstance(fitting := training.codebook, CodebookSettings):
            with self._corpus(clips, recipe) as corpus:
                everyone = [range(len(clips))]
                [codebook] = fit_codebooks(
                    corpus, everyone, fitting, layout.descriptors, again=False
                )
        else:
            codebook = fitting
        self.codebook_, self.layout_ = StoredCodebook(codebook, **vars(recipe.sampling)), layout
        return self

    @naming_keywords()
    def transform(self, X: Samples) -> np.ndarray:
        """Return (clips, length) float32 vectors. A clip without trajectories gets zeros."""
        check_is_fitted(self)
        with self._corpus(sample_clips(X), Recipe.of(self.codebook_)) as corpus:
            return classify.encode_clips(corpus, self.codebook_, self.layout_)

    def save(self, path: FilePath) -> None:
        """Write the codebook's file. A pyramid is no part of it."""
        check_is_fitted(self)
        with atomic_write(checked_path("path", path)) as stream:
            write_codebook(stream, self.codebook_)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Return the fitted transformer of a codebook or model file."""
        stored, layout = load_encoding(checked_path("path", path))
        loaded = cls._describing(stored, layout)
        loaded.codebook_, loaded.layout_ = stored, layout
        return loaded

    @property
    def _n_features_out(self) -> int:
        return self.codebook_.codebook.vector_length(self.layout_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class ActionClassifier(ClassifierMixin, _ClipEstimator):
    """Labels clips and finds actions in long videos, as `kcf classify` does.

    Samples and parameters are those of `FisherVectors`. A sample may also be a `.fv.npy` file.

    Args:
        cost: The SVM's C.

    Attributes:
        classes_: The labels, in the order of the columns of scores and probabilities.
        model_: What a model file holds.
    """

    cost: float = ClassifierSettings.cost

    @naming_keywords()
    def fit(self, X: Samples, y: Any, groups: Any = None) -> Self:
        """Train on labelled clips.

        Args:
            groups: For each clip, what it shares with its near copies, such as a source video.
                Calibration holds such clips out together.
        """
        recipe, training = self._plan("augmented", make(ClassifierSettings, cost=self.cost))
        clips, y = sample_clips(X), column_or_1d(y, warn=True)
        check_classification_targets(y)
        check_consistent_length(range(len(clips)), y, groups)
        if len(classes := np.unique(y)) < 2:
            raise OptionError("y has only one class; give clips of two or more.")
        if len(clips) > MAX_CLIPS:
            raise OptionError(f"{len(clips)} clips are over the limit of {MAX_CLIPS}; give fewer.")
        named = [""] * len(clips) if groups is None else list(map(str, column_or_1d(groups)))
        dataset = Dataset(clips, list(map(str, y)), named, [], is_whole=True)
        with self._corpus(clips, recipe) as corpus:
            self.model_ = classify.train_model(corpus, dataset, training)
        self.classes_ = classes[[str(each) in self.model_.classifier.classes for each in classes]]
        return self

    def predict(self, X: Samples) -> np.ndarray:
        """Return each clip's label. One without trajectories gets "", or among numbers, -1."""
        labels = [each.label for each in self._predictions(X)]
        if not all(labels) and self.classes_.dtype.kind in "biuf":
            known = np.append(self.classes_, min(int(self.classes_.min()), 0) - 1)
        else:
            known = self.classes_ if all(labels) else np.append(self.classes_, "")
        return known[[self._names().index(label) if label else -1 for label in labels]]

    def decision_function(self, X: Samples) -> np.ndarray:
        """Return the (clips, classes) scores, or with two classes (clips,) those for the second."""
        scores = self._table(self._predictions(X), OUTSIDE)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Samples) -> np.ndarray:
        """Return (clips, classes) calibrated probabilities, all equal without trajectories."""
        return self._table(self._predictions(X, calibrated=True), 1 / len(self.classes_))

    @naming_keywords()
    def scan(
        self,
        video: Any,
        *,
        window: Any = None,
        threshold: float | None = None,
        render: FilePath | None = None,
    ) -> pd.DataFrame:
        """Find when each class occurs, as `kcf classify scan` does.

        Args:
            video: A path, which may be a folder of videos; a list of paths; or one video's frames.
            window: Its length in frames, or a time such as "2s".
            threshold: The least probability of a segment.
            render: A .png file for a timeline, or an .mp4 for the video with its labels.

        Returns:
            A row for each segment: video, start, end, start_time, end_time, label, probability.
        """
        rows = [
            row
            for scan in self._scans(video, window, threshold, render)
            for row in scan.segment_rows()
        ]
        table = pd.DataFrame(rows, columns=SEGMENT_COLUMNS).astype(
            _SPAN_TYPES | {"probability": float}
        )
        return table.assign(label=self.classes_[list(map(self._names().index, table["label"]))])

    @naming_keywords()
    def scan_scores(
        self, video: Any, *, window: Any = None, probabilities: bool = False
    ) -> pd.DataFrame:
        """Return every window's frames and its score for each class, as `--scores` writes them."""
        scans = self._scans(video, window, None, None)
        rows = [row for scan in scans for row in scan.window_rows(as_probabilities=probabilities)]
        classes = self.model_.classifier.classes
        return pd.DataFrame(rows, columns=SPAN_COLUMNS + classes)

    def save(self, path: FilePath) -> None:
        """Write the model's file, in which labels are text."""
        check_is_fitted(self)
        with atomic_write(checked_path("path", path)) as stream:
            write_model(stream, self.model_)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Return the fitted classifier of a model file."""
        model = load_model(checked_path("path", path))
        loaded = cls._describing(model.stored, model.layout)
        loaded.model_, loaded.classes_ = model, np.array(model.classifier.classes)
        return loaded

    def _names(self) -> list[str]:
        return list(map(str, self.classes_))

    def _table(self, predictions: list[Prediction], missing: float) -> np.ndarray:
        names = self._names()
        rows = (each.values for each in predictions)
        return np.array([[row.get(name, missing) for name in names] for row in rows])

    @naming_keywords()
    def _predictions(self, X: Samples, calibrated: bool = False) -> list[Prediction]:
        check_is_fitted(self)
        with self._corpus(sample_clips(X), Recipe.of(self.model_.stored)) as corpus:
            return classify.predict_clips(corpus, self.model_, calibrated)

    def _scans(
        self, video: Any, window: Any, threshold: float | None, render: FilePath | None
    ) -> Iterator[Scan]:
        check_is_fitted(self)
        length = None if window is None else position(plain("window", window, Any), "window")
        settings = ScanSettings(length, plain("threshold", threshold, float | None))
        clips, path = video_clips(video), checked_path("render", render) if render else None
        check_outputs([path], (Path(clip.path) for clip in clips))
        with (
            open_render(path, clips) if path else nullcontext() as draw,
            self._corpus(clips, Recipe.of(self.model_.stored)) as corpus,
        ):
            for scan in scan_videos(corpus, self.model_, settings):
                if draw:
                    draw(scan)
                yield scan


def _given(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def _stop_on_failure(
    results: Iterable[tuple[Task, Outcome]], *_: object
) -> Iterator[tuple[Task, Outcome]]:
    """A caller has no exit status to tell it that a clip was left out."""
    for task, outcome in results:
        if outcome.status == "failed":
            raise KcfError(failure_message(task.clip, outcome))
        yield task, outcome
