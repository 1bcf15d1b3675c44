"""What `codebook`, `encode` and `classify` share: options, and running over many clips."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from kcfcli.commands import options
from kcfcli.commands.options import field_option, gathered
from kcfcli.core.encoding.settings import WHOLE, CodebookSettings, parse_descriptors, parse_pyramid
from kcfcli.core.jobs.recognition.settings import Resources
from kcfcli.core.jobs.settings import MAX_THREADS

if TYPE_CHECKING:
    from kcfcli.core.jobs.recognition.clips import Clip
    from kcfcli.core.jobs.recognition.recipe import Recipe
    from kcfcli.core.jobs.recognition.runner import Runner


def _fitting_number(name: str, *flags: str, help: str) -> options.Decorator:
    return field_option(CodebookSettings, name, *flags, metavar="N", help=help)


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
    click.option(
        "-j",
        "--jobs",
        "--threads",
        "cores",
        type=click.IntRange(1, MAX_THREADS),
        callback=options.threads_or_cores,
        metavar="N",
        help="Cores to use; all of them by default. The result is the same for any number.",
    ),
    click.option(
        "--cache",
        type=options.INPUT,
        metavar="DIR",
        help="Keep extracted features here, in float16, for later runs.",
    ),
    click.option(
        "--cache-size",
        type=float,
        metavar="GB",
        help="The most that the cache may hold; half the free space by default.",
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
    callback=lambda _, __, text: WHOLE if text is None else parse_pyramid(text),
    metavar="GRIDS",
    help="Encode each cell of these grids (across x down x in time), as in 1x1x1,1x3x1,1x1x2.",
)


@contextmanager
def running_over(clips: Sequence[Clip], recipe: Recipe, resources: Resources) -> Iterator[Runner]:
    """Give a runner that shows its progress on a terminal."""
    from tqdm import tqdm

    from kcfcli.core.jobs.recognition.runner import open_runner

    def meter(results: Iterable[Any], stage: str, total: int) -> Iterable[Any]:
        hidden = not sys.stderr.isatty()
        return tqdm(results, stage, total, leave=False, unit=" clips", disable=hidden)

    with open_runner(clips, recipe, resources, meter) as runner:
        yield runner
