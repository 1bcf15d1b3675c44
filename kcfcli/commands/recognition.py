"""The options that `codebook`, `encode` and `classify` share."""

from pathlib import Path

import click

from kcfcli.commands import options
from kcfcli.commands.options import field_option, gathered
from kcfcli.core.encoding.settings import CodebookSettings, parse_descriptors, parse_pyramid
from kcfcli.core.jobs.engine.task import STALL_SECONDS
from kcfcli.core.jobs.recognition.settings import Resources


def _fitting_number(name: str, *flags: str, help: str) -> options.Decorator:
    return field_option(CodebookSettings, name, *flags, metavar="N", help=help)


def archive_option(metavar: str, help: str) -> options.Decorator:
    """Return the required -o of a command that writes a codebook or a model."""
    output = options.Output(".npz")
    return click.option("-o", "--output", type=output, required=True, metavar=metavar, help=help)


fitting_options = gathered(
    "fitting",
    CodebookSettings,
    _fitting_number("gaussians", "-K", "--gaussians", help="Components of each mixture."),
    _fitting_number("samples", "--samples", help="Trajectories to fit the codebook to."),
    _fitting_number("clips", "--sample-clips", help="The most clips to draw them from."),
    _fitting_number("seed", "--seed", help="Decides every random choice."),
)

resource_options = gathered(
    "resources",
    Resources,
    options.jobs_option(),
    click.option(
        "--cache",
        type=click.Path(path_type=Path, file_okay=False, readable=False),
        metavar="DIR",
        help="Keep extracted features here, in float16, for later runs.",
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
        help="Leave out a clip that makes no progress for this long. By default that is"
        f" {STALL_SECONDS}, or for ever where one clip is read at a time.",
    ),
)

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
    help="Encode each cell of these grids (across x down x in time), as in 1x1x1,1x3x1,1x1x2.",
)
