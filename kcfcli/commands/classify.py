"""`kcf classify`: a linear SVM on Fisher vectors."""

from __future__ import annotations

import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kcfcli.commands import options, recognition
from kcfcli.commands.progress import clip_progress
from kcfcli.commands.running import DAMAGED
from kcfcli.core.encoding.settings import ClassifierSettings, CodebookSettings, Grid, VectorSettings
from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.recognition.settings import FOLDS, MOST_GROUPS_LEFT_OUT_SINGLY, Resources
from kcfcli.core.jobs.settings import Sampling
from kcfcli.core.trajectories.settings import DESCRIPTORS, TrajectorySettings

if TYPE_CHECKING:
    from kcfcli.core.jobs.recognition.classify import Training
    from kcfcli.core.jobs.recognition.dataset import Dataset

_training_options = options.stacked(
    click.argument("folder", metavar="DIR", type=options.INPUT),
    click.option(
        "--labels",
        type=options.INPUT,
        metavar="PATH",
        help="A table of path,label and optionally group and split; or the folder of UCF101's or"
        " HMDB51's split lists. Without it, each folder in DIR is a class.",
    ),
    click.option(
        "--split", type=click.IntRange(1), metavar="N", help="Use only this one of the split lists."
    ),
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
        "-C", "--cost", default=ClassifierSettings.cost, show_default=True, help="The SVM's C."
    ),
    options.trajectory_options,
    options.sampling_options,
    recognition.resource_options,
)


@click.group("classify")
def command() -> None:
    """Train, apply and test an action classifier.

    \b
    Examples:
      kcf classify train dataset/ -o model.npz
      kcf classify predict model.npz clip.mp4
      kcf classify crossval dataset/
    """


@command.command()
@recognition.archive_option("MODEL.npz", "The model.")
@_training_options
def train(output: Path, resources: Resources, **choices: Any) -> None:
    """Train a model on labelled clips.

    DIR holds videos, feature files, or the vectors of `kcf batch --codebook`. Where the labels
    have splits, only the first one's training clips are used.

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
    if corpus.had_trouble or not dataset.is_whole:
        click.get_current_context().exit(DAMAGED)


@command.command()
@click.argument("model_file", metavar="MODEL.npz", type=options.INPUT)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.INPUT)
@options.output_option("Write the CSV here in place of standard output.")
@recognition.resource_options
def predict(
    model_file: Path, inputs: tuple[Path, ...], output: Path | None, resources: Resources
) -> None:
    """Write each clip's name, label and score for every class.

    Each INPUT is a video, a feature file, a .fv.npy vector, or a folder of them. A clip with no
    trajectories gets a row with no label.

    \b
    Example:
      kcf classify predict model.npz new-clips/ -o scores.csv
    """
    from kcfcli.core.formats.atomic import check_outputs, open_output
    from kcfcli.core.formats.model import load_model
    from kcfcli.core.formats.predictions import write_predictions
    from kcfcli.core.jobs.recognition.classify import predict_clips
    from kcfcli.core.jobs.recognition.clips import find_clips
    from kcfcli.core.jobs.recognition.reading import Corpus

    model, clips = load_model(model_file), find_clips(inputs, resources.cache)
    check_outputs([output], [model_file, *(Path(clip.path) for clip in clips)])
    with (
        open_output(output) as stream,
        Corpus(clips, Recipe.of(model.stored), resources, clip_progress) as corpus,
    ):
        write_predictions(stream, model.classifier.classes, predict_clips(corpus, model))
    if corpus.failed:
        raise KcfError(f"{len(corpus.failed)} of {len(clips)} clips can't be read, so lack labels.")
    if corpus.had_trouble:
        click.get_current_context().exit(DAMAGED)


@command.command(short_help="Measure accuracy on held-out clips.")
@click.option(
    "--folds",
    type=click.IntRange(2),
    metavar="N",
    help=f"By default one for each of up to {MOST_GROUPS_LEFT_OUT_SINGLY} groups, or else {FOLDS}.",
)
@click.option(
    "-o",
    "--output",
    type=options.Output(*options.TEXT),
    metavar="FILE.csv",
    help="Also write each test clip's scores, as `predict` does.",
)
@_training_options
def crossval(folds: int | None, output: Path | None, resources: Resources, **choices: Any) -> None:
    """Measure accuracy on clips held out from the codebook and the SVM.

    Clips of one group stay in one fold. Where the labels have splits, those are the folds. A test
    clip that gives no trajectories counts as wrong.

    \b
    Examples:
      kcf classify crossval dataset/ --labels labels.csv
      kcf classify crossval UCF-101/ --labels ucfTrainTestlist/
    """
    from kcfcli.core.formats.atomic import atomic_write
    from kcfcli.core.formats.predictions import accuracy, confusion_table, write_predictions
    from kcfcli.core.jobs.recognition.classify import cross_validate
    from kcfcli.core.jobs.recognition.reading import Corpus

    dataset, recipe, training = _prepare(output, resources, **choices)
    parts, classes = dataset.folds(folds, choices["fitting"].seed), sorted(set(dataset.labels))
    with (
        atomic_write(output) if output else nullcontext() as stream,
        Corpus(dataset.clips, recipe, resources, clip_progress) as corpus,
    ):
        results = cross_validate(corpus, dataset, parts, training)
        if stream:
            write_predictions(stream, classes, (each for result in results for each in result))
    pairs, lines = [], []
    for fold, predictions in zip(parts, results, strict=True):
        tested = zip(fold.test, predictions, strict=True)
        own = [(dataset.labels[clip], prediction.label) for clip, prediction in tested]
        lines.append(f"{fold.name}: {accuracy(own)}")
        pairs += own
    lines += ["", confusion_table(classes, pairs), "", f"accuracy: {accuracy(pairs)}"]
    click.echo(os.fsencode("\n".join(lines)))
    if corpus.had_trouble or not dataset.is_whole:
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
    from kcfcli.core.jobs.recognition.classify import Training
    from kcfcli.core.jobs.recognition.dataset import load_dataset
    from kcfcli.core.jobs.vectors import load_encoding

    svm = ClassifierSettings(cost)
    if codebook is None:
        trajectories, fitting = recognition.new_codebook(trajectories, fitting)
        recipe = Recipe(trajectories, sampling)
        layout = VectorSettings(descriptors or DESCRIPTORS, pyramid or VectorSettings.pyramid)
        training = Training(fitting, layout, svm)
    elif options.typed_fields(fitting).keys() - {"seed", "encoding"}:
        raise click.UsageError("--codebook is fitted already; drop -K, --samples, --sample-clips.")
    else:
        stored, layout = load_encoding(codebook, descriptors, pyramid)
        if "encoding" in options.typed_fields(fitting) and (
            fitting.is_augmented != stored.codebook.is_augmented
        ):
            raise click.UsageError(
                f"The codebook's encoding isn't {fitting.encoding}; drop --encoding."
            )
        recipe = Recipe.of(stored).agreeing_with(options.typed_fields(trajectories, sampling))
        training = Training(stored.codebook, layout, svm)
    dataset = load_dataset(folder, labels, split, resources.cache)
    check_outputs([output], [labels, codebook, *(Path(clip.path) for clip in dataset.clips)])
    return dataset, recipe, training
