"""Doing something with the rows of many clips, and reporting the clips that give trouble."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.pool import Pool
from kcfcli.core.jobs.engine.task import Outcome, Pulse, Task
from kcfcli.core.jobs.outputs import Receive
from kcfcli.core.jobs.pooled import opening_seconds, run_pooled
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.recognition.cache import Cache
from kcfcli.core.jobs.recognition.clips import open_clip, read_clip, refuse_other_options
from kcfcli.core.jobs.recognition.settings import Resources
from kcfcli.core.jobs.video_job import VideoJob
from kcfcli.core.video.source import Source

Value = TypeVar("Value")

# Wraps the results of a stage, given its name and their number, to show how far it has come.
Meter = Callable[[Iterable[Any], str, int], Iterable[Any]]

log = logging.getLogger(__name__)


class Reader:
    """The way to one clip's rows, for a function that `Corpus.map` runs."""

    def __init__(self, task: Task, recipe: Recipe, cache: Cache, pulse: Pulse) -> None:
        self.number, self.clip, self.recipe = task.number, task.clip, recipe
        self._task, self._cache, self._pulse = task, cache, pulse
        self.outcome = Outcome("ok")
        self._source: Source | None = None

    def open(self) -> Source:
        """A video's source, which `read` then uses too."""
        self._pulse.grace = opening_seconds(self._task.size)
        self._source = open_clip(self.clip)
        return self._source

    def read(self, receive: Receive, *, several: bool = False) -> None:
        """Hand over the rows. With `several`, a feature file may hold more clips than one."""

        def beat_and_receive(rows: np.ndarray) -> None:
            self._pulse.beat()
            receive(rows)

        def run(job: VideoJob) -> Outcome:
            job = replace(job, video=self._source or job.video)
            return run_pooled(job, size=self._task.size, pulse=self._pulse)

        extract = partial(read_clip, self.clip, self.recipe, run=run, several=several)
        if self._task.outputs:
            self.outcome = self._cache.read(self._task, extract, beat_and_receive)
        else:
            self.outcome = extract(beat_and_receive)
        if self._source:  # After rows from the cache, its times may yet need it decoded.
            self._pulse.grace = opening_seconds(self._task.size)


class Corpus:
    """Clips, with the pool and the cache that read them, for the length of a `with` block.

    A clip's trouble is reported once, and stops no other.

    Attributes:
        outcomes: How the reading of each clip ended, by its number.
    """

    def __init__(
        self, clips: Sequence[Clip], recipe: Recipe, resources: Resources, meter: Meter
    ) -> None:
        refuse_other_options(clips, recipe)
        self.clips, self.recipe, self._resources, self._meter = clips, recipe, resources, meter
        self.outcomes: dict[int, Outcome] = {}
        self._pool = Pool(resources.cores, len(clips), resources.stall_timeout)
        self.cores = self._pool.cores

    def __enter__(self) -> Self:
        folder, gigabytes = self._resources.cache, self._resources.cache_size
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self._scratch = tempfile.TemporaryDirectory(prefix="kcf-run-", dir=folder)
        scratch = Path(self._scratch.name)
        limit = None if gigabytes is None else int(gigabytes * 1e9)
        self.cache = Cache(folder or scratch, scratch, self.recipe, limit)
        return self

    def __exit__(self, *_: object) -> None:
        with self._scratch:
            self._pool.close()

    @property
    def failed(self) -> set[int]:
        """The numbers of the clips that couldn't be read."""
        return {number for number, outcome in self.outcomes.items() if outcome.status == "failed"}

    @property
    def had_trouble(self) -> bool:
        return any(outcome.status in ("failed", "damaged") for outcome in self.outcomes.values())

    def map(
        self,
        function: Callable[[Reader], Value | None],
        numbers: Iterable[int],
        stage: str,
        *,
        again: bool = False,
    ) -> Iterator[tuple[int, Value]]:
        """Yield each clip's number and value as it finishes, less failures and values of None.

        Args:
            function: It may run in another process, which gets it once for all its clips.
            again: Whether these clips will be read once more in this run, and so are worth storing.
        """
        failed = self.failed
        wanted = [number for number in numbers if number not in failed]
        share = 1 / min(self.cores, len(wanted) or 1) if again or self._resources.cache else 0
        tasks = (self.cache.task(number, self.clips[number], share) for number in wanted)
        results = self._pool.run(partial(_work, function, self.recipe, self.cache), tasks)
        unstored, hopes = 0, len(wanted) + len(self.outcomes) - len(failed)
        for task, outcome in self._meter(results, stage, len(wanted)):
            if outcome.status == "failed":
                hopes -= 1
                self._fail(task, outcome, is_last_hope=not hopes)
                continue
            if task.number not in self.outcomes and outcome.message:
                log.warning("%s: %s.", task.clip.name, outcome.message.removesuffix("."))
            self.outcomes[task.number] = outcome._replace(value=None)
            value, stored = outcome.value
            self.cache.room -= stored or 0
            unstored += bool(share and task.outputs and stored is None)
            if value is not None:
                yield task.number, value
        if unstored:
            log.info(
                "%d clips don't fit in the cache, and are extracted whenever they are needed."
                " --cache and --cache-size give it more room.",
                unstored,
            )

    def _fail(self, task: Task, outcome: Outcome, *, is_last_hope: bool) -> None:
        self.outcomes[task.number], named = outcome, failure_message(task.clip, outcome)
        if is_last_hope:
            raise KcfError(named)
        log.warning("%s The clip is left out.", named)


def failure_message(clip: Clip, outcome: Outcome) -> str:
    """Why a clip can't be read, with its name."""
    error = outcome.message.replace(clip.path or clip.name, clip.name)
    return error if clip.name in error else f"{clip.name}: {error}"


def _work(
    function: Callable[[Reader], object], recipe: Recipe, cache: Cache, task: Task, pulse: Pulse
) -> Outcome:
    reader = Reader(task, recipe, cache, pulse)
    value = function(reader)
    return reader.outcome._replace(value=(value, reader.outcome.value))
