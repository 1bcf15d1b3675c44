"""One video's share of a batch run, as it travels to a worker and back."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kcfcli.core.formats.atomic import PARTIAL_GLOB
from kcfcli.core.jobs.batch.discovery import Video
from kcfcli.core.jobs.batch.journal import Result
from kcfcli.core.jobs.batch.settings import BatchSettings
from kcfcli.core.jobs.batch.worker import Pulse
from kcfcli.core.tracking.box import Mark


class Task(NamedTuple):
    """What to make of a video.

    Attributes:
        stamp: The video's size and time of change when the run was planned.
        stem: The absolute path of its outputs, less their suffixes.
        marks: Its boxes from the command line; with none, those in a file beside it serve.
        recipes: The outputs to make, each with a digest of all that it depends on.
        kept: How the job went that made the trajectories, if they aren't made again.
        note: What its row in the report must say besides.
    """

    video: Video
    stamp: tuple[int, int]
    stem: str
    marks: tuple[Mark, ...]
    recipes: dict[str, str]
    kept: Result | None
    settings: BatchSettings
    note: str = ""

    @property
    def draft(self) -> Path:
        """The hidden folder that holds the outputs until all are whole.

        Its name follows from the video's, so a later run can clear up after a killed one.
        """
        folder, name = os.path.split(self.stem)
        digest = hashlib.blake2b(os.fsencode(name), digest_size=8).hexdigest()
        return Path(folder, PARTIAL_GLOB.replace("*", digest))

    def draft_size(self) -> int:
        with suppress(OSError):
            return sum(file.stat().st_size for file in self.draft.iterdir())
        return 0

    def discard_draft(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)


class Delivery(NamedTuple):
    """How a task went.

    Attributes:
        sizes: For each output, the sizes of its files by suffix.
        reader_left: Standard output was closed, as by `head`.
    """

    result: Result
    sizes: dict[str, dict[str, int]]
    disk_is_full: bool = False
    reader_left: bool = False


def perform(task: Task, pulse: Pulse) -> Delivery:
    """The workers' entry point. It is here so that the parent never loads NumPy or PyAV."""
    from kcfcli.core.jobs.batch.production import produce

    return produce(task, pulse)


def file_size(path: str) -> int | None:
    """A file's size, or None if there is no such file."""
    try:
        return os.stat(path).st_size  # noqa: PTH116
    except OSError:
        return None
