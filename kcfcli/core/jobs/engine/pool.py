"""Run tasks in worker processes, so that a crash, a hang or a lack of memory fails only one."""

import errno
import logging
import math
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import wait
from typing import Any, Self

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.engine.task import STALL_SECONDS, Outcome, Task
from kcfcli.core.jobs.engine.worker import START_SECONDS, Pulse, Work, attempt, serve
from kcfcli.core.threads import usable_cores, usable_memory

TICK_SECONDS = 0.1
STOP_SECONDS = 2  # for a worker to clear up before it is killed
MOST_TRIES = 3
WORKER_BYTES = 250e6  # a worker with its libraries, before any video
LOST = errno.ECHILD  # the value of an outcome whose worker died or was stopped

# Gets the running tasks a few times a second, each with how far it has come, from 0 to 1.
Watch = Callable[[list[tuple[Task, float]]], None]

log = logging.getLogger(__name__)


class Pool:
    """Workers that live across tasks and end with this process, however it ends.

    Args:
        cores: The cores to share among the running tasks. None takes as many as fit in memory.
        most: The most tasks at once.
        stall_seconds: How long a task may go without a `Pulse.beat`. With None, tasks that would
            run one at a time anyway run in this process, and others get the default.
        idle_seconds: How long a worker waits for a task before it ends.
    """

    def __init__(
        self,
        cores: int | None,
        most: int,
        stall_seconds: float | None = None,
        idle_seconds: float | None = None,
    ) -> None:
        self.cores = cores or usable_cores()
        self.stall_seconds = stall_seconds
        self._memory = math.inf if cores else usable_memory()
        self._size = max(int(min(self.cores, most, self._memory / WORKER_BYTES)), 1)
        self._idle_seconds = idle_seconds
        self._idle: list[_Worker] = []
        self._running: dict[Any, Task] = {}  # by worker, oldest first

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers, and any tasks that they are running."""
        workers, self._idle, self._running = [*self._idle, *self._running], [], {}
        for worker in workers:
            worker.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for worker in workers:
            worker.end(max(deadline - time.monotonic(), 0))

    def run(
        self, work: Work, tasks: Iterable[Task], watch: Watch | None = None
    ) -> Iterator[tuple[Task, Outcome]]:
        """Yield each task with its outcome, as they finish.

        A task is drawn only when there is room for it. `work` is sent to each worker once, so it
        is the place for what is large, such as codebooks.
        """
        if self._size == 1 and self.stall_seconds is None:
            pulse = Pulse(share=self.cores)
            yield from ((task, attempt(work, task, pulse)) for task in tasks)
            return
        waiting, ticked = iter(tasks), time.monotonic()
        while True:
            self._submit(work, list(islice(waiting, max(self._room(), 0))))
            if not self._running:
                return
            for task, outcome in self._collect():
                if outcome.traceback:
                    log.debug("%s", outcome.traceback)
                yield task, outcome
            if time.monotonic() - ticked >= TICK_SECONDS:
                ticked, progress = time.monotonic(), self._tick()
                if watch:
                    watch(progress)

    def _room(self) -> int:
        return min(self._size, self._affordable_cores()) - len(self._running)

    def _affordable_cores(self) -> int:
        """A core takes about the same memory whether it has a task of its own or helps another."""
        largest = max((worker.pulse.memory for worker in self._running), default=0)
        return max(int(min(self.cores, self._memory / (WORKER_BYTES + largest))), 1)

    def _submit(self, work: Work, tasks: list[Task]) -> None:
        workers = [self._idle.pop() if self._idle else self._new_worker() for _ in tasks]
        self._running.update(zip(workers, tasks, strict=True))
        # Where memory allows fewer cores than there are tasks, the latest get none, and wait.
        cores = self._affordable_cores()
        for rank, worker in enumerate(self._running):
            worker.pulse.share = len(range(rank, cores, len(self._running)))
        for worker, task in zip(workers, tasks, strict=True):
            worker.give(work, task)

    def _new_worker(self, tries: int = 1) -> "_Worker":
        if tries > MOST_TRIES:
            raise KcfError("The worker processes die as they start; try fewer --jobs.")
        return _Worker(self._idle_seconds, tries, self._size > 1 and self._memory < math.inf)

    def _collect(self) -> Iterator[tuple[Task, Outcome]]:
        ready = wait([worker.connection for worker in self._running], TICK_SECONDS)
        for worker in [worker for worker in self._running if worker.connection in ready]:
            worker.pass_on_notice()
            try:
                outcome = worker.connection.recv()
                self._idle.append(worker)
                worker.tries = 1
            except (EOFError, OSError):
                worker.end(STOP_SECONDS)
                if not worker.pulse.beats and not worker.cause:  # It died before it took the task.
                    successor = self._new_worker(worker.tries + 1)
                    self._running[successor] = self._running.pop(worker)
                    successor.give(worker.work, self._running[successor])
                    continue
                cause = worker.cause or _explain_exit(worker.process.exitcode)
                outcome = Outcome(
                    "failed", None, None, cause, time.monotonic() - worker.began, LOST
                )
            yield self._running.pop(worker), outcome

    def _tick(self) -> list[tuple[Task, float]]:
        """Stop the workers that have stalled, and return how far the tasks have come."""
        patience = self.stall_seconds or STALL_SECONDS
        for worker in self._running:
            worker.pass_on_notice()
            grace, beats = worker.pulse.grace, worker.pulse.beats  # the reverse of their writing
            # Counting ticks and not the clock's time spares a run that was suspended, as by Ctrl-Z.
            worker.quiet_seconds = (
                worker.quiet_seconds + TICK_SECONDS if beats == worker.beats else 0
            )
            worker.beats = beats
            if worker.quiet_seconds > patience + grace:
                worker.cause = f"Stopped after {patience:g} s without progress."
                worker.process.kill()
        return [(task, worker.pulse.fraction) for worker, task in self._running.items()]


class _Worker:
    """A worker process, as its parent sees it."""

    def __init__(self, idle_seconds: float | None, tries: int, is_rationed: bool) -> None:
        # Spawned, because a fork would copy the state of our libraries' threads without them.
        context: Any = multiprocessing.get_context("spawn")
        self.pulse: Pulse = context.RawValue(Pulse)
        self.pulse.is_rationed = is_rationed
        self.connection, theirs = context.Pipe()
        arguments = (theirs, self.pulse, idle_seconds)
        self.process = context.Process(target=serve, args=arguments, daemon=True)
        self.process.start()
        theirs.close()
        self.tries, self.cause = tries, ""
        self.work: Any = None

    def give(self, work: Work, task: Task) -> None:
        self.pulse.beats, self.pulse.fraction, self.pulse.grace = 0, 0, START_SECONDS
        self.began, self.beats, self.quiet_seconds = time.monotonic(), 0, 0.0
        new_work, self.work = None if work is self.work else work, work
        with suppress(ConnectionError):  # That it has died is found out when its answer is read.
            self.connection.send((new_work, task))

    def pass_on_notice(self) -> None:
        if notice := self.pulse.notice:
            self.pulse.notice = b""
            log.info("%s", notice.decode(errors="replace"))

    def end(self, seconds: float) -> None:
        self.process.join(seconds)
        self.process.kill()
        self.process.join()
        self.connection.close()


def _explain_exit(status: int) -> str:
    if status >= 0:
        return f"The worker ended with status {status}."
    if -status == getattr(signal, "SIGKILL", None):
        return "The worker was killed, most likely out of memory; lower --jobs or --max-side."
    return f"The worker crashed ({signal.strsignal(-status)})."
