"""`kcf codebook`: fit or import what turns trajectories into Fisher vectors."""

from pathlib import Path

import click

from kcfcli.commands import options, recognition
from kcfcli.commands.progress import clip_progress
from kcfcli.commands.running import DAMAGED
from kcfcli.commands.sections import SectionedCommand, heading
from kcfcli.core.encoding.settings import CodebookSettings, WindowSettings
from kcfcli.core.jobs.recognition.settings import Resources
from kcfcli.core.jobs.settings import Sampling
from kcfcli.core.trajectories.settings import DESCRIPTORS, TrajectorySettings


@click.command(
    "codebook", cls=SectionedCommand, short_help="Fit the codebook that Fisher vectors need."
)
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=options.INPUT)
@recognition.archive_option("FILE.npz", "Write the codebook here.")
@click.option(
    "--from-dtfv",
    nargs=2,
    type=options.INPUT,
    metavar="PCA.lst GMM.lst",
    help="Import dtfv's codebooks in place of fitting.",
)
@recognition.resource_options
@heading("Fitting")
@recognition.fitting_options("plain")
@recognition.descriptors_option
@heading("A vector for each frame")
@click.option(
    "--window",
    type=int,
    metavar="FRAMES",
    help="Prepare the codebook to describe each frame by this many frames around it; 20 is usual.",
)
@click.option(
    "--window-values",
    default=WindowSettings.values,
    show_default=True,
    metavar="N",
    help="The length of each frame's vector.",
)
@options.extraction_options
def command(
    inputs: tuple[Path, ...],
    output: Path,
    from_dtfv: tuple[Path, Path] | None,
    fitting: CodebookSettings,
    descriptors: tuple[str, ...] | None,
    window: int | None,
    window_values: int,
    trajectories: TrajectorySettings,
    sampling: Sampling,
    resources: Resources,
) -> None:
    """Fit a codebook for Fisher vectors: a PCA and a Gaussian mixture for each descriptor.

    Each INPUT is a video, a feature file, or a folder of either. The codebook keeps the extraction
    options, and videos encoded with it are extracted with them. For feature files, give the options
    that made them.

    \b
    Examples:
      kcf codebook train/ --max-side 320 -o codebook.npz
      kcf codebook --from-dtfv pca.lst gmm.lst -o codebook.npz
    """
    from kcfcli.core.formats.atomic import atomic_write, check_outputs
    from kcfcli.core.formats.codebook import StoredCodebook, write_codebook
    from kcfcli.core.formats.dtfv import listed_files, read_dtfv
    from kcfcli.core.jobs.recipe import Recipe
    from kcfcli.core.jobs.recognition.clips import find_clips
    from kcfcli.core.jobs.recognition.codebooks import fit_codebooks, fit_windows
    from kcfcli.core.jobs.recognition.reading import Corpus

    if window is None and window_values != WindowSettings.values:
        raise click.UsageError("--window-values needs --window.")
    windowing = None if window is None else WindowSettings(window, window_values)
    if bool(inputs) != (from_dtfv is None or windowing is not None):
        raise click.UsageError("Give clips to fit to, or --from-dtfv; both only with --window.")
    if from_dtfv and (descriptors or fitting.gaussians != CodebookSettings.gaussians):
        raise click.UsageError("--from-dtfv imports the files as they are; drop -K, --descriptors.")
    if from_dtfv and (fitting.is_augmented or trajectories.is_fast):
        raise click.UsageError("dtfv's codebooks are plain and exact; drop --encoding, --preset.")
    trajectories, fitting = recognition.new_codebook(trajectories, fitting)
    clips = find_clips(inputs, resources.cache)
    sources = [file for listing in from_dtfv or () for file in (listing, *listed_files(listing))]
    check_outputs([output], [*sources, *(Path(clip.path) for clip in clips)])

    with atomic_write(output) as stream:
        codebook, windows, troubled = from_dtfv and read_dtfv(*from_dtfv, trajectories), None, False
        if clips:
            recipe, everyone = Recipe(trajectories, sampling), [range(len(clips))]
            with Corpus(clips, recipe, resources, clip_progress) as corpus:
                if codebook is None:
                    names, again = descriptors or DESCRIPTORS, windowing is not None
                    [codebook] = fit_codebooks(corpus, everyone, fitting, names, again=again)
                if windowing:
                    windows = fit_windows(corpus, codebook, fitting, windowing)
            troubled = corpus.had_trouble
        assert codebook is not None
        write_codebook(stream, StoredCodebook(codebook, sampling.max_side, sampling.fps, windows))
    if troubled:
        click.get_current_context().exit(DAMAGED)
