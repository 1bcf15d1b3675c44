"""`kcf classify`: a linear SVM on Fisher vectors."""

from __future__ import annotations

import logging
import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kcfcli.commands import options, recognition
from kcfcli.commands.progress import clip_progress
from kcfcli.commands.running import DAMAGED
from kcfcli.commands.sections import SectionedCommand, heading
from kcfcli.core.encoding.settings import ClassifierSettings, CodebookSettings, Grid
from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.recognition.settings import (
    FOLDS,
    MOST_GROUPS_LEFT_OUT_SINGLY,
    Resources,
    ScanSettings,
)
from kcfcli.core.jobs.settings import Sampling, position
from kcfcli.core.trajectories.settings import TrajectorySettings

if TYPE_CHECKING:
    from kcfcli.core.jobs.recognition.classify import Training
    from kcfcli.core.jobs.recognition.dataset import Dataset
    from kcfcli.core.jobs.recognition.reading import Corpus

log = logging.getLogger(__name__)


def _label_options(help: str) -> options.Decorator:
    return options.stacked(
        click.option("--labels", type=options.INPUT, metavar="PATH", help=help),
        click.option(
            "--split",
            type=click.IntRange(1),
            metavar="N",
            help="Use only split N of UCF101's or HMDB51's lists.",
        ),
    )


_model_argument = click.argument("model_file", metavar="MODEL.npz", type=options.INPUT)
_probabilities_option = click.option(
    "--probabilities", is_flag=True, help="Write calibrated probabilities in place of scores."
)
_training_options = options.stacked(
    click.argument("folder", metavar="DIR", type=options.INPUT),
    _label_options(
        "A table of path,label and optionally group and split; or the folder of UCF101's or"
        " HMDB51's split lists. Without it, each folder in DIR is a class."
    ),
    recognition.resource_options,
    heading("Codebook and classifier"),
    click.option(
        "--codebook",
        type=options.INPUT,
        metavar="FILE.npz",
        help="Use this codebook, and its extraction options, in place of fitting one.",
    ),
    recognition.fitting_options("augmented"),
    recognition.descriptors_option,
    recognition.pyramid_option,
    click.option(
        "-C",
        "--cost",
        default=ClassifierSettings.cost,
        show_default=True,
        help="The SVM's cost parameter. A lower one regularises more.",
    ),
    options.extraction_options,
)


@click.group("classify")
def command() -> None:
    """Train, apply and test an action classifier.

    \b
    Examples:
      kcf classify train dataset/ -o model.npz
      kcf classify predict model.npz clip.mp4
      kcf classify scan model.npz long.mp4
      kcf classify crossval dataset/
    """


@command.command(cls=SectionedCommand)
@recognition.archive_option("MODEL.npz", "Write the model here.")
@_training_options
def train(output: Path, resources: Resources, **choices: Any) -> None:
    """Train a model on labelled clips.

    DIR holds videos, feature files or Fisher vectors, in a folder for each class unless you give
    --labels. Where the labels have splits, only the first one's training clips are used.

    \b
    Example:
      kcf classify train dataset/ --max-side 320 --cache cache/ -o model.npz
    """
    from kcfcli.core.formats.atomic import open_output
    from kcfcli.core.formats.model import write_model
    from kcfcli.core.jobs.recognition.classify import train_model
    from kcfcli.core.jobs.recognition.reading import Corpus

    dataset, recipe, training = _prepare(output, resources, **choices)
    with (
        open_output(output) as stream,
        Corpus(dataset.clips, recipe, resources, clip_progress) as corpus,
    ):
        write_model(stream, train_model(corpus, dataset, training))
    _exit_if_damaged(corpus, dataset.is_whole)


@command.command()
@_model_argument
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.INPUT)
@options.output_option("Write the CSV here in place of standard output.")
@_probabilities_option
@_label_options(
    "Compare with these true labels, and print the accuracy in place of the CSV. Give a table of"
    " path,label, a folder of split lists, or INPUT itself if its folders are the classes."
)
@recognition.resource_options
def predict(
    model_file: Path,
    inputs: tuple[Path, ...],
    output: Path | None,
    probabilities: bool,
    labels: Path | None,
    split: int | None,
    resources: Resources,
) -> None:
    """Write each clip's name, label and score for every class.

    Each INPUT is a video, a feature file, a .fv.npy vector, or a folder of them. A clip with no
    trajectories gets a row with no label.

    \b
    Examples:
      kcf classify predict model.npz new-clips/ -o scores.csv
      kcf classify predict model.npz test-clips/ --labels labels.csv
    """
    from kcfcli.core.formats.atomic import check_outputs, open_output
    from kcfcli.core.formats.evaluation import report
    from kcfcli.core.formats.model import load_model
    from kcfcli.core.formats.predictions import write_predictions
    from kcfcli.core.jobs.recognition.classify import predict_clips
    from kcfcli.core.jobs.recognition.clips import find_clips
    from kcfcli.core.jobs.recognition.dataset import load_test_set
    from kcfcli.core.jobs.recognition.reading import Corpus

    if split and not labels:
        raise click.UsageError("--split needs --labels.")
    if labels and len(inputs) > 1:
        raise click.UsageError("--labels names the clips of one folder; give only that.")
    model = load_model(model_file)
    classes = model.classifier.classes
    tested = load_test_set(inputs[0], labels, split, resources.cache, classes) if labels else None
    clips = tested.clips if tested else find_clips(inputs, resources.cache)
    check_outputs([output], [model_file, labels, *(Path(clip.path) for clip in clips)])
    with (
        open_output(output) if output or not tested else nullcontext() as stream,
        Corpus(clips, Recipe.of(model.stored), resources, clip_progress) as corpus,
    ):
        predictions = predict_clips(corpus, model, probabilities)
        if tested:
            pairs = zip(predictions, tested.labels, strict=True)
            predictions = [each._replace(truth=truth) for each, truth in pairs]
        if stream:
            write_predictions(stream, classes, predictions)
    if tested:
        click.echo(os.fsencode(report(sorted({*classes, *tested.labels}), predictions)))
    _exit_for(corpus, is_whole=not tested or tested.is_whole)


@command.command(short_help="Find when each class occurs in long videos.")
@_model_argument
@click.argument("inputs", metavar="VIDEO...", nargs=-1, required=True, type=options.INPUT)
@options.output_option("Write the CSV of segments here in place of standard output.")
@options.gathered(
    "settings",
    ScanSettings,
    click.option(
        "--window",
        callback=lambda _, __, text: None if text is None else position(text, "--window"),
        metavar="N|TIME",
        help="The length of the sliding window; by default a third of a training clip.",
    ),
    click.option(
        "--threshold",
        type=float,
        metavar="P",
        help="The lowest probability of a segment. The default depends on the number of classes.",
    ),
)
@click.option(
    "--scores",
    type=options.Output(*options.TEXT),
    metavar="FILE.csv",
    help="Also write every window's score for each class.",
)
@_probabilities_option
@click.option(
    "--render",
    type=options.INPUT,
    metavar="FILE",
    help="Draw one video's timeline (.png), or draw its labels on it (.mp4).",
)
@recognition.resource_options
def scan(
    model_file: Path,
    inputs: tuple[Path, ...],
    output: Path | None,
    settings: ScanSettings,
    scores: Path | None,
    probabilities: bool,
    render: Path | None,
    resources: Resources,
) -> None:
    """Write the segments of each video in which a class occurs.

    Each VIDEO may be a folder of them. A segment has its first and last frame, their times, its
    label and its probability. Where nothing moves, or no class is likely, there is none.

    \b
    Examples:
      kcf classify scan model.npz match.mp4 --render timeline.png
      kcf classify scan model.npz recordings/ -o segments.csv
    """
    from kcfcli.core.formats.atomic import atomic_write, check_outputs, open_output
    from kcfcli.core.formats.model import load_model
    from kcfcli.core.formats.segments import (
        SEGMENT_COLUMNS,
        SPAN_COLUMNS,
        write_header,
        write_spans,
    )
    from kcfcli.core.jobs.recognition.clips import find_clips
    from kcfcli.core.jobs.recognition.reading import Corpus
    from kcfcli.core.jobs.recognition.render import open_render
    from kcfcli.core.jobs.recognition.scan import scan_videos

    if probabilities and not scores:
        raise click.UsageError("--probabilities serves --scores; segments always have theirs.")
    model, clips = load_model(model_file), find_clips(inputs, resources.cache)
    check_outputs([output, scores, render], [model_file, *(Path(clip.path) for clip in clips)])
    with (
        open_render(render, clips) if render else nullcontext() as draw,
        atomic_write(scores) if scores else nullcontext() as windows,
        open_output(output) as segments,
        Corpus(clips, Recipe.of(model.stored), resources, clip_progress) as corpus,
    ):
        for index, found in enumerate(scan_videos(corpus, model, settings)):
            if index == 0:
                write_header(segments, SEGMENT_COLUMNS)
            write_spans(segments, found.segment_rows())
            if not found.segments:
                cause = (
                    "no class is likely for long enough; try a lower --threshold or a shorter"
                    " --window, or train on clips that are more like this video"
                    if found.windows.moving.any()
                    else "nothing moves in it, or it is too short"
                )
                log.info("%s has no segment: %s.", found.name, cause)
            if windows:
                if index == 0:
                    write_header(windows, SPAN_COLUMNS + found.classes)
                write_spans(windows, found.window_rows(as_probabilities=probabilities))
            if draw:
                draw(found)
    _exit_for(corpus)


@command.command(cls=SectionedCommand, short_help="Measure accuracy on held-out clips.")
@click.option(
    "--folds",
    type=click.IntRange(2),
    metavar="N",
    help=f"The number of folds. The default is {FOLDS}, or one for each group if the labels have"
    f" up to {MOST_GROUPS_LEFT_OUT_SINGLY} groups.",
)
@click.option(
    "-o",
    "--output",
    type=options.Output(*options.TEXT),
    metavar="FILE.csv",
    help="Also write each test clip's label and scores, with its true label and its fold.",
)
@_probabilities_option
@_training_options
def crossval(
    folds: int | None,
    output: Path | None,
    probabilities: bool,
    resources: Resources,
    **choices: Any,
) -> None:
    """Measure accuracy on clips held out from the codebook and the SVM.

    Clips of one group stay in one fold. Where the labels have splits, those are the folds. A test
    clip that gives no trajectories counts as wrong.

    \b
    Examples:
      kcf classify crossval dataset/ --labels labels.csv
      kcf classify crossval UCF-101/ --labels ucfTrainTestlist/
    """
    from kcfcli.core.formats.atomic import atomic_write
    from kcfcli.core.formats.evaluation import report
    from kcfcli.core.formats.predictions import write_predictions
    from kcfcli.core.jobs.recognition.classify import cross_validate
    from kcfcli.core.jobs.recognition.reading import Corpus

    if probabilities and not output:
        raise click.UsageError("--probabilities changes the CSV; give -o FILE.csv.")
    dataset, recipe, training = _prepare(output, resources, **choices)
    parts, classes = dataset.folds(folds, choices["fitting"].seed), sorted(set(dataset.labels))
    with (
        atomic_write(output) if output else nullcontext() as stream,
        Corpus(dataset.clips, recipe, resources, clip_progress) as corpus,
    ):
        predictions = cross_validate(corpus, dataset, parts, training, probabilities)
        if stream:
            write_predictions(stream, classes, predictions)
    click.echo(os.fsencode(report(classes, predictions)))
    _exit_if_damaged(corpus, dataset.is_whole)


def _exit_for(corpus: Corpus, *, is_whole: bool = True) -> None:
    """End a command that applies a model with the status of its worst clip."""
    if failed := len(corpus.failed):
        raise KcfError(f"{failed} of {len(corpus.clips)} clips can't be read, so lack labels.")
    _exit_if_damaged(corpus, is_whole)


def _exit_if_damaged(corpus: Corpus, is_whole: bool) -> None:
    if corpus.had_trouble or not is_whole:
        click.get_current_context().exit(DAMAGED)


def _prepare(
    output: Path | None,
    resources: Resources,
    *,
    folder: Path,
    labels: Path | None,
    split: int | None,
    codebook: Path | None,
    fitting: CodebookSettings,
    descriptors: tuple[str, ...] | None,
    pyramid: tuple[Grid, ...] | None,
    cost: float,
    trajectories: TrajectorySettings,
    sampling: Sampling,
) -> tuple[Dataset, Recipe, Training]:
    """Read and check everything, before any clip is extracted."""
    from kcfcli.core.formats.atomic import check_outputs
    from kcfcli.core.jobs.recognition.classify import plan_training
    from kcfcli.core.jobs.recognition.dataset import load_dataset

    given, svm = options.typed_fields(trajectories, sampling, fitting), ClassifierSettings(cost)
    recipe, training = plan_training(given, fitting.encoding, codebook, descriptors, pyramid, svm)
    dataset = load_dataset(folder, labels, split, resources.cache)
    check_outputs([output], [labels, codebook, *(Path(clip.path) for clip in dataset.clips)])
    return dataset, recipe, training
