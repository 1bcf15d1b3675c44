"""How a command begins and ends: the check of its files, and its exit status."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from kcfcli.core.jobs.engine.task import Outcome

FAILED, WRONG_USAGE, DAMAGED, INTERRUPTED = 1, 2, 3, 130

log = logging.getLogger(__name__)


def check_files(
    video: Path | None, outputs: Sequence[Path | None], inputs: Sequence[Path | None] = ()
) -> None:
    """Refuse an output that would replace another, an input or a frame of an image folder."""
    from kcfcli.core.formats.atomic import check_outputs
    from kcfcli.core.video.names import numbered_images

    read = [video]
    if any(output and output.exists() for output in outputs):
        read += numbered_images(video) if video else []
        for path in filter(None, inputs):
            from kcfcli.core.formats.annotations.reading import files_of

            read += files_of(path)
    check_outputs(outputs, read)


def finish(video: object, outcome: Outcome) -> None:
    """Print the outcome's warnings, and exit with status 3 if the video was damaged."""
    if outcome.message:
        log.warning("%s: %s.", video, outcome.message)
    if outcome.status == "damaged":
        click.get_current_context().exit(DAMAGED)
