"""Carry out a plan, keeping the journal and the report true at every moment."""

import errno
import logging
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.features.kinds import INCOMPLETE
from kcfcli.core.jobs.batch.forecast import Forecast
from kcfcli.core.jobs.batch.plan import Plan
from kcfcli.core.jobs.batch.report import REPORT, write_report
from kcfcli.core.jobs.batch.settings import BatchSettings
from kcfcli.core.jobs.engine.fingerprint import stamp
from kcfcli.core.jobs.engine.journal import NO_RECORD, Product, Record
from kcfcli.core.jobs.engine.names import PIPE, STALE, STREAM
from kcfcli.core.jobs.engine.pool import Pool
from kcfcli.core.jobs.engine.task import LOST, Outcome, Pulse, Task
from kcfcli.core.jobs.recipe import Recipe

REPORT_SECONDS = 30  # times the number of shards, which all write the one report
LONG_SHARE = 0.01  # of all the bytes to read
FULL_DISK_FAILURES = 3  # One long video may fill a disk that has room for all the others.

log = logging.getLogger(__name__)


class BatchRun:
    """A plan at work.

    Args:
        progress: Gets the tasks done, with a fraction for each under way, and their total.

    Attributes:
        statuses: How many of the plan's videos have each status so far.
    """

    def __init__(self, plan: Plan, progress: Callable[[float, int], None] | None = None) -> None:
        self.statuses = Counter(plan.done)
        self._plan, self._settings, self._journal = plan, plan.settings, plan.journal
        self._progress = progress
        self._report = partial(write_report, plan.journal, plan.settings.output / REPORT)
        self._reported = time.monotonic()
        self._under_way: dict[int, Task] = {}
        self._done = self._full_disks = self._bytes_read = self._bytes_written = 0
        self._bytes_to_read = sum(task.size for task in plan.tasks)

    def execute(self, pool: Pool) -> None:
        """Run the tasks, close the pool, and write the report however that ends."""
        plan = self._plan
        claims: dict[str, list[str]] = {name: [] for name in plan.updates}
        claims |= {task.clip.name: list(task.outputs) for task in plan.tasks}
        try:
            with self._journal.claiming(claims):
                _set_aside(plan.outdated)
                for name, record in plan.updates.items():
                    self._journal.add(name, record, is_final=False)
                self._run_tasks(pool)
        except BaseException:
            with suppress(KcfError):  # The first error says more.
                self._report()
            raise
        self._report()
        self._journal.prune()

    def _run_tasks(self, pool: Pool) -> None:
        self._forecast = Forecast(self._settings.output, _advice(self._settings))
        tasks, long = self._plan.tasks, self._bytes_to_read * LONG_SHARE
        if not self._settings.stream:
            # Very long videos come first, or they might end well after the rest.
            tasks = sorted(tasks, key=lambda task: -max(task.size, long))
        started = (self._under_way.setdefault(task.number, task) for task in tasks)
        try:
            with closing(pool):
                for task, outcome in pool.run(partial(_work, self._settings), started, self._watch):
                    self._finish(task, outcome)
        finally:
            for task in self._under_way.values():
                shutil.rmtree(self._settings.draft(task.clip), ignore_errors=True)

    def _finish(self, task: Task, outcome: Outcome) -> None:
        if outcome.value == errno.EPIPE and self._settings.stream:
            raise BrokenPipeError
        record = (self._failure if outcome.status == "failed" else self._success)(task, outcome)
        assert record.outcome is not None
        row = record.outcome.with_note(self._plan.note_on_boxes(task.clip, record))
        self._journal.add(task.clip.name, record._replace(outcome=row))
        del self._under_way[task.number]
        self.statuses[row.status] += 1
        self._done += 1
        if row.message:
            level = logging.ERROR if row.status == "failed" else logging.WARNING
            message = row.message.removeprefix(f"{task.clip.path}: ").removesuffix(".")
            log.log(level, "%s: %s.", task.clip.name, message)
        is_full = outcome.value in (errno.ENOSPC, errno.EDQUOT)
        self._full_disks = self._full_disks + 1 if is_full else 0
        if self._full_disks == FULL_DISK_FAILURES:
            raise KcfError(
                f"The disk of {self._settings.output} is full; make room and run again to resume."
            )

    def _success(self, task: Task, outcome: Outcome) -> Record:
        products = self._journal.records.get(task.clip.name, NO_RECORD).products
        row = outcome._replace(seconds=round(outcome.seconds, 2), value=None)
        extracted = filter(None, map(products.get, self._settings.extracted))
        if row.trajectories is None and (kept := next(extracted, None)):
            row = kept.outcome._replace(seconds=row.seconds).with_note(row.message)
        sizes: dict[str, int] = outcome.value
        # A command's files are listed singly too, so they stay known once the command has changed.
        made = {
            suffix: Product(task.outputs.get(suffix) or task.outputs[PIPE], {suffix: size}, row)
            for suffix, size in sizes.items()
        }
        if (features := self._settings.features) in made:
            flags = Recipe(self._settings.trajectories, self._settings.sampling).flags
            made[features] = made[features]._replace(flags=flags)
        if PIPE in task.outputs:
            piped = {suffix: size for suffix, size in sizes.items() if suffix not in task.outputs}
            made[PIPE] = Product(task.outputs[PIPE], piped, row)
        self._bytes_read += task.size
        self._bytes_written += sum(sizes.values())
        return Record(task.clip.path, row, products | made)

    def _failure(self, task: Task, outcome: Outcome) -> Record:
        stem, draft = self._settings.stem(task.clip), self._settings.draft(task.clip)
        shutil.rmtree(draft, ignore_errors=True)
        if outcome.value == LOST and STREAM in task.outputs:
            sys.stdout.buffer.write(INCOMPLETE)
            sys.stdout.buffer.flush()
        message = outcome.message.replace(str(draft / Path(stem).name), stem)
        row = Outcome("failed", None, None, message.replace(str(draft), stem), outcome.seconds)
        if any(stamp(stem + output) for output in task.outputs):
            row = row.with_note("Its files from an earlier run remain.")
        # Only a lost worker may have put some outputs in place; a command writes in place.
        record = self._journal.records.get(task.clip.name, NO_RECORD)
        if outcome.value is not None or PIPE in task.outputs:
            record = self._journal.doubt(task.clip.name, list(task.outputs))
        self._bytes_to_read -= task.size
        return Record(task.clip.path, row, record.products)

    def _watch(self, running: list[tuple[Task, float]]) -> None:
        if self._progress:
            self._progress(self._done + sum(part for _, part in running), len(self._plan.tasks))
        read = self._bytes_read + sum(task.size * part for task, part in running)
        drafts = (self._settings.draft(task.clip).glob("*") for task, _ in running)
        with suppress(OSError):
            drafted = sum(file.stat().st_size for files in drafts for file in files)
            self._forecast.update(self._bytes_written + drafted, read / max(self._bytes_to_read, 1))
        if time.monotonic() - self._reported >= REPORT_SECONDS * self._plan.selection.shard[1]:
            with suppress(KcfError):  # A spreadsheet may hold it; the last writing will tell.
                self._report()
            self._reported = time.monotonic()


def _work(settings: BatchSettings, task: Task, pulse: Pulse) -> Outcome:
    """The workers' entry point. It is here so that the parent never loads NumPy or PyAV."""
    from kcfcli.core.jobs.batch.production import produce

    return produce(settings, task, pulse)


def _set_aside(files: list[str]) -> None:
    moved = [Path(file).replace(file + STALE) for file in files if Path(file).is_file()]
    if moved:
        log.info("Renamed the outputs that are out of date (%d), such as %s.", len(moved), moved[0])


def _advice(settings: BatchSettings) -> str:
    """How to need less room."""
    if settings.features not in settings.extracted:
        return ""
    if settings.features.endswith((".txt", ".csv")):
        return " --feature-format npy needs under half of that, and --codebook stores no features."
    return " --codebook stores no features."
