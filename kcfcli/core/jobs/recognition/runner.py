"""Running a task over clips in worker processes, and reporting the clips that give trouble."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.batch.discovery import stamp
from kcfcli.core.jobs.batch.pool import WorkerPool
from kcfcli.core.jobs.batch.worker import Pulse
from kcfcli.core.jobs.recognition.cache import Cache, Entry
from kcfcli.core.jobs.recognition.clips import Clip, Receive, read_clip
from kcfcli.core.jobs.recognition.recipe import Recipe
from kcfcli.core.jobs.recognition.settings import Resources
from kcfcli.core.jobs.video_job import Outcome

Value = TypeVar("Value")

# Wraps the results of a stage, given its name and their number, to show how far it has come.
Meter = Callable[[Iterable[Any], str, int], Iterable[Any]]

log = logging.getLogger(__name__)


class _Order(NamedTuple):
    number: int
    clip: Clip
    recipe: Recipe
    entry: Entry | None


@dataclass
class Reader:
    """What a task gets in its worker: one clip, and the way to its rows.

    Attributes:
        number: The clip's place in the runner's list.
    """

    number: int
    clip: Clip
    recipe: Recipe
    entry: Entry | None
    pulse: Pulse
    outcome: Outcome | None = None

    def read(self, receive: Receive, *, several: bool = False) -> None:
        def beat_and_receive(rows: np.ndarray) -> None:
            self.pulse.beat()
            receive(rows)

        def extract(receive: Receive) -> Outcome:
            self.pulse.allow_opening(stamp(self.clip.video)[0])
            cores, beat = self.pulse.cores, self.pulse.beat
            return read_clip(self.clip, self.recipe, receive, cores, beat, several=several)

        if self.entry:
            self.outcome = self.entry.read(extract, beat_and_receive)
        else:
            self.outcome = extract(beat_and_receive)


@dataclass
class Runner:
    """Runs tasks over a list of clips. A clip's trouble is reported once, and stops no other.

    Attributes:
        failed: The numbers of the clips that couldn't be read.
        had_trouble: Whether any clip failed or was damaged.
        outcomes: How the reading of each clip ended, by its number.
    """

    clips: Sequence[Clip]
    recipe: Recipe
    resources: Resources
    cache: Cache
    _pool: WorkerPool
    _meter: Meter | None
    failed: set[int] = field(default_factory=set)
    had_trouble: bool = False
    outcomes: dict[int, Outcome] = field(default_factory=dict)

    @property
    def cores(self) -> int:
        return self.resources.cores

    def run(
        self,
        task: Callable[[Reader], Value | None],
        numbers: Iterable[int],
        stage: str,
        *,
        again: bool = False,
    ) -> Iterator[tuple[int, Value]]:
        """Yield each clip's number and value as it finishes, less failures and values of None.

        Args:
            again: Whether these clips will be read once more in this run, and so are worth storing.
        """
        wanted = [number for number in numbers if number not in self.failed]
        share = 1 / min(self.cores, len(wanted) or 1) if again or self.resources.cache else 0
        results: Iterable[Any] = self._pool.run(
            partial(_attempt, task), (self._order(number, share) for number in wanted)
        )
        unstored, failures, read = 0, 0, bool(self.outcomes)
        for order, attempt in self._meter(results, stage, len(wanted)) if self._meter else results:
            if attempt.error:
                failures += 1
                self._fail(order, attempt.error, is_last_hope=failures == len(wanted) and not read)
                continue
            value, outcome = attempt.value
            if order.entry and not self.cache.account(order.entry):
                unstored += share > 0
            if outcome and order.number not in self.outcomes:
                self._note(order, outcome)
            if value is not None:
                yield order.number, value
        if unstored:
            log.info(
                "%d clips don't fit in the cache, and are extracted whenever they are needed."
                " --cache and --cache-size give it more room.",
                unstored,
            )

    def _order(self, number: int, share: float) -> _Order:
        clip = self.clips[number]
        entry = self.cache.entry(clip, share) if clip.kind == "video" else None
        return _Order(number, clip, self.recipe, entry)

    def _note(self, order: _Order, outcome: Outcome) -> None:
        self.outcomes[order.number] = outcome
        self.had_trouble |= outcome.status == "damaged"
        if outcome.message:
            log.warning("%s: %s.", order.clip.name, outcome.message)

    def _fail(self, order: _Order, error: str, *, is_last_hope: bool) -> None:
        self.failed.add(order.number)
        self.had_trouble = True
        error = error.replace(order.clip.video.path, order.clip.name)
        named = error if order.clip.name in error else f"{order.clip.name}: {error}"
        if is_last_hope:
            raise KcfError(named)
        log.warning("%s The clip is left out.", named)


@contextmanager
def open_runner(
    clips: Sequence[Clip], recipe: Recipe, resources: Resources, meter: Meter | None = None
) -> Iterator[Runner]:
    """Start the workers, and a cache that lasts only for the block unless it has a folder."""
    if resources.cache:
        resources.cache.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="kcf-run-", dir=resources.cache) as scratch,
        WorkerPool(resources.cores, len(clips)) as pool,
    ):
        folder = resources.cache or Path(scratch)
        cache = Cache(folder, Path(scratch), recipe, resources.cache_bytes)
        yield Runner(clips, recipe, resources, cache, pool, meter)


def _attempt(
    task: Callable[[Reader], Value], order: _Order, pulse: Pulse
) -> tuple[Value, Outcome | None]:
    reader = Reader(*order, pulse)
    return task(reader), reader.outcome
