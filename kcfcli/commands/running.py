"""Showing a one-video job's progress and outcome."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from kcfcli.core.jobs.video_job import Outcome, Progress

DAMAGED = 3

log = logging.getLogger(__name__)


def check_files(
    video: Path | None, outputs: Sequence[Path | None], inputs: Sequence[Path | None] = ()
) -> None:
    """Refuse an output that would replace another, an input or a frame of an image folder."""
    from kcfcli.core.formats.atomic import check_outputs
    from kcfcli.core.video.names import numbered_images

    frames = numbered_images(video) if video and any(o and o.exists() for o in outputs) else []
    check_outputs(outputs, [video, *frames, *inputs])


@contextmanager
def frame_progress(to_stdout: bool = False) -> Iterator[Progress | None]:
    """Give a callback that draws a bar on a terminal, unless results are printed there."""
    if not sys.stderr.isatty() or (to_stdout and sys.stdout.isatty()):
        yield None
        return
    from tqdm import tqdm

    with tqdm(unit=" frames", leave=False, delay=0.5, dynamic_ncols=True) as bar:

        def advance(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance


def finish(video: object, outcome: Outcome) -> None:
    """Print the outcome's warnings, and exit with status 3 if the video was damaged."""
    if outcome.message:
        log.warning("%s: %s.", video, outcome.message)
    if outcome.status == "damaged":
        click.get_current_context().exit(DAMAGED)
