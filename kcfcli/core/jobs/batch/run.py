"""Carry out a plan, keeping the journal and the report true at every moment."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.batch.cluster import Cluster
from kcfcli.core.jobs.batch.forecast import Forecast
from kcfcli.core.jobs.batch.journal import Journal, Product, Record, Result
from kcfcli.core.jobs.batch.plan import Plan
from kcfcli.core.jobs.batch.pool import WorkerPool
from kcfcli.core.jobs.batch.report import REPORT, write_report
from kcfcli.core.jobs.batch.settings import STALL_SECONDS, STREAM, BatchSettings
from kcfcli.core.jobs.batch.task import Delivery, Task, file_size, perform
from kcfcli.core.jobs.batch.worker import Attempt
from kcfcli.core.threads import usable_cores

REPORT_SECONDS = 30
LONG_SHARE = 0.01  # of all the bytes to read
FULL_DISK_FAILURES = 3  # One long video may fill a disk that has room for all the others.

log = logging.getLogger(__name__)


class Workforce(NamedTuple):
    """Where tasks run: on a Dask scheduler's workers, or else here; on `cores` or all there are."""

    cores: int | None = None
    scheduler: str | None = None
    stall_seconds: float = STALL_SECONDS

    def open(self, at_once: int) -> WorkerPool | Cluster:
        if self.scheduler:
            return Cluster(self.scheduler, self.cores, self.stall_seconds)
        return WorkerPool(self.cores or usable_cores(), at_once, self.stall_seconds)


class BatchRun:
    """A plan at work.

    Args:
        progress: Gets the tasks done, with a fraction for each under way, and their total.
        shards: How many runs share the report. The more, the less often each rewrites it.

    Attributes:
        statuses: How many of the plan's videos have each status so far.
    """

    def __init__(
        self,
        plan: Plan,
        settings: BatchSettings,
        journal: Journal,
        progress: Callable[[float, int], None] | None = None,
        shards: int = 1,
    ) -> None:
        self.statuses = Counter(row.result.status for row in plan.settled.values() if row.result)
        self._plan, self._settings, self._journal = plan, settings, journal
        self._progress = progress
        self._report_seconds = REPORT_SECONDS * shards
        self._reported = time.monotonic()
        self._under_way: dict[str, Task] = {}
        self._done = self._full_disks = self._bytes_read = self._bytes_written = 0
        self._bytes_to_read = sum(task.stamp[0] for task in plan.tasks)

    def execute(self, workforce: Workforce) -> None:
        """Run the tasks, and write the report however that ends."""
        journal, report = self._journal, self._settings.output / REPORT
        try:
            with journal.writing(self._plan.scope):
                for name, record in self._plan.settled.items():
                    if journal.records.get(name) != record:
                        journal.add(name, record)
                if self._plan.tasks:
                    self._run_tasks(workforce)
        except BaseException:
            with suppress(KcfError):  # The first error says more.
                write_report(journal, report)
            raise
        write_report(journal, report)
        journal.prune()

    def _run_tasks(self, workforce: Workforce) -> None:
        self._forecast = Forecast(self._settings.output, _advice(self._settings))
        tasks, at_once = self._plan.tasks, 1  # A stream is in order, with all cores on one video.
        if not self._settings.stream:
            tasks, at_once = _long_ones_first(tasks), len(tasks)
        try:
            with workforce.open(at_once) as workers:
                for task, attempt in workers.run(perform, self._claimed(tasks), self._watch):
                    self._finish(task, attempt)
        finally:
            for task in self._under_way.values():
                task.discard_draft()

    def _claimed(self, tasks: list[Task]) -> Iterator[Task]:
        """Yield the tasks, having first stopped vouching for the files that each may replace."""
        for task in tasks:
            self._record(task, None, dict.fromkeys(task.recipes))
            self._under_way[task.video.name] = task
            yield task

    def _finish(self, task: Task, attempt: Attempt[Delivery]) -> None:
        delivery = attempt.value or Delivery(Result("failed", message=attempt.error), {})
        if attempt.value is None:
            task.discard_draft()
            if self._settings.stream:  # It may have died within a line, which mustn't hide a name.
                print(flush=True)
        if delivery.reader_left:
            raise BrokenPipeError
        result = _result(task, delivery.result, attempt)
        products = {
            name: Product(task.recipes[name], sizes, result)
            for name, sizes in delivery.sizes.items()
        }
        result = result.with_note(task.note)  # It is true of this run, and not of the products.
        self._record(task, result, {**products})
        del self._under_way[task.video.name]
        self.statuses[result.status] += 1
        self._done += 1
        _tell(task, result, attempt.traceback)

        if result.status == "failed":
            self._bytes_to_read -= task.stamp[0]
        else:
            self._bytes_read += task.stamp[0]
            self._bytes_written += sum(sum(sizes.values()) for sizes in delivery.sizes.values())
        self._full_disks = self._full_disks + 1 if delivery.disk_is_full else 0
        if self._full_disks == FULL_DISK_FAILURES:
            raise KcfError(
                f"The disk of {self._settings.output} is full; make room and run again to resume."
            )

    def _record(self, task: Task, result: Result | None, made: dict[str, Product | None]) -> None:
        made.pop(STREAM, None)
        before = self._journal.records.get(task.video.name)
        products = (before.products if before else {}) | made
        self._journal.add(task.video.name, Record(task.video.path, task.stamp, result, products))

    def _watch(self, running: list[tuple[Task, float]]) -> None:
        if self._progress:
            self._progress(
                self._done + sum(fraction for _, fraction in running), len(self._plan.tasks)
            )
        read = self._bytes_read + sum(task.stamp[0] * fraction for task, fraction in running)
        written = self._bytes_written + sum(task.draft_size() for task, _ in running)
        self._forecast.update(written, read / max(self._bytes_to_read, 1))
        if time.monotonic() - self._reported >= self._report_seconds:
            with suppress(KcfError):  # A spreadsheet may hold it; the last writing will tell.
                write_report(self._journal, self._settings.output / REPORT)
            self._reported = time.monotonic()


def _long_ones_first(tasks: list[Task]) -> list[Task]:
    """Bring forward the videos that are so long that they might end well after the rest."""
    long = sum(task.stamp[0] for task in tasks) * LONG_SHARE
    return sorted(tasks, key=lambda task: -max(task.stamp[0], long))


def _advice(settings: BatchSettings) -> str:
    """How to need less room."""
    if settings.features not in settings.extracted:
        return ""
    if settings.features.endswith((".txt", ".csv")):
        return " --feature-format npy needs under half of that, and --codebook stores no features."
    return " --codebook stores no features."


def _result(task: Task, result: Result, attempt: Attempt[Delivery]) -> Result:
    notes = [result.message, *attempt.warnings]
    if result.status == "failed":
        if any(file_size(task.stem + name) is not None for name in task.recipes):
            notes.append("Its files from an earlier run remain.")
    elif task.kept:
        notes = [task.kept.message, *(note for note in notes if note not in task.kept.message)]
        result = task.kept
    message = " ".join(filter(None, notes))
    return result._replace(seconds=round(attempt.seconds, 2), message=message)


def _tell(task: Task, result: Result, traceback: str) -> None:
    if result.message:
        level = logging.ERROR if result.status == "failed" else logging.WARNING
        message = result.message.removeprefix(f"{task.video.path}: ").removesuffix(".")
        log.log(level, "%s: %s.", task.video.name, message)
    if traceback:
        log.debug("%s", traceback)
