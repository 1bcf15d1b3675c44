"""The options that `codebook`, `encode`, `classify` and `batch` share."""

from pathlib import Path

import click

from kcfcli.commands import options
from kcfcli.commands.options import field_option, gathered
from kcfcli.commands.sections import heading
from kcfcli.core.encoding.settings import (
    ALIGNMENTS,
    ENCODINGS,
    FAST_FITTING,
    CodebookSettings,
    PerFrameSettings,
    parse_descriptors,
    parse_pyramid,
    with_defaults,
)
from kcfcli.core.jobs.engine.task import STALL_SECONDS
from kcfcli.core.jobs.recipe import read_header
from kcfcli.core.jobs.recognition.settings import Resources
from kcfcli.core.trajectories.settings import TrajectorySettings


def _fitting_number(name: str, *flags: str, help: str) -> options.Decorator:
    return field_option(CodebookSettings, name, *flags, metavar="N", help=help)


def archive_option(metavar: str, help: str) -> options.Decorator:
    """Return the required -o of a command that writes a codebook or a model."""
    output = options.Output(".npz")
    return click.option("-o", "--output", type=output, required=True, metavar=metavar, help=help)


def fitting_options(encoding: str) -> options.Decorator:
    """Return the options of a new codebook, with a command's default encoding."""
    fast = {name: f" With --preset fast, {value}." for name, value in FAST_FITTING.items()}
    return gathered(
        "fitting",
        CodebookSettings,
        click.option(
            "--encoding",
            type=click.Choice(ENCODINGS),
            default=encoding,
            show_default=True,
            help="plain is the published pipeline. augmented is more accurate: it adds position"
            " and mirror images, and turns --split-shots on.",
        ),
        _fitting_number(
            "gaussians", "-K", "--gaussians", help="Gaussians in each mixture." + fast["gaussians"]
        ),
        _fitting_number(
            "samples", "--samples", help="Trajectories to fit the codebook to." + fast["samples"]
        ),
        _fitting_number("clips", "--sample-clips", help="Draw the samples from at most N clips."),
        _fitting_number("seed", "--seed", help="The seed of every random choice."),
    )


def new_codebook(
    trajectories: TrajectorySettings, fitting: CodebookSettings
) -> tuple[TrajectorySettings, CodebookSettings]:
    """Return the gathered settings with the defaults that follow from the preset and encoding."""
    typed = options.typed_fields(trajectories, fitting)
    return with_defaults(typed | {"encoding": fitting.encoding})


resource_options = gathered(
    "resources",
    Resources,
    options.jobs_option(),
    click.option(
        "--cache",
        type=click.Path(path_type=Path, file_okay=False, readable=False),
        metavar="DIR",
        help="Keep the extracted features in this folder, for later runs to use.",
    ),
    click.option(
        "--cache-size",
        type=float,
        metavar="GB",
        help="The most that the cache may hold; half the free space by default.",
    ),
    click.option(
        "--stall-timeout",
        type=click.IntRange(min=1),
        metavar="SECONDS",
        help="Leave out a clip that makes no progress for this long. The default is"
        f" {STALL_SECONDS} when several clips are read at once, and otherwise no limit.",
    ),
)

per_frame_options = options.stacked(
    heading("A vector for each frame"),
    click.option(
        "--per-frame",
        is_flag=True,
        help="Write a short vector for each frame, for action segmentation. This needs a codebook"
        " made for it, as by `kcf codebook DIR --window 20`.",
    ),
    gathered(
        "framing",
        PerFrameSettings,
        field_option(
            PerFrameSettings,
            "align",
            "--align",
            type=click.Choice(ALIGNMENTS),
            help="Place a trajectory in time by its middle or by its end. The published Breakfast"
            " features use the end, and so lag the action.",
        ),
        click.option(
            "--transpose",
            is_flag=True,
            help="Write an array of shape (values, frames), as MS-TCN reads.",
        ),
    ),
)


def asked_per_frame(
    per_frame: bool, framing: PerFrameSettings, codebook: Path | None
) -> PerFrameSettings | None:
    """Return the settings of `per_frame_options` if --per-frame is given."""
    if not per_frame:
        if typed := options.typed_fields(framing):
            raise click.UsageError(f"--{min(typed)} needs --per-frame.")
        return None
    if codebook is None or read_header(codebook)["window"] is None:
        raise click.UsageError(
            "--per-frame needs a --codebook made with --window, such as --window 20."
        )
    return framing


descriptors_option = click.option(
    "--descriptors",
    callback=lambda _, __, text: None if text is None else parse_descriptors(text),
    metavar="NAMES",
    help="Use only these of Trajectory, HOG, HOF, MBHx and MBHy, as in hof,mbh.",
)

pyramid_option = click.option(
    "--pyramid",
    callback=lambda _, __, text: None if text is None else parse_pyramid(text),
    metavar="GRIDS",
    help="Encode each cell of a spatio-temporal pyramid. A grid is columns x rows x parts in time,"
    " as in 1x1x1,1x3x1,1x1x2.",
)
