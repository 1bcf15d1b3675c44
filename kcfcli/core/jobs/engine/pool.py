"""The run loop, which shares the cores and the memory among the tasks of a few workers."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from multiprocessing.connection import wait
from typing import Any

from kcfcli.core.jobs.engine.task import STALL_SECONDS, Outcome, Pulse, Task, Work
from kcfcli.core.jobs.engine.worker import STOP_SECONDS, Worker, attempt
from kcfcli.core.threads import usable_cores, usable_memory

TICK_SECONDS = 0.1
WORKER_BYTES = 250e6  # a worker with its libraries, before any video

# Gets the running tasks a few times a second, each with how far it has come, from 0 to 1.
Watch = Callable[[list[tuple[Task, float]]], None]

log = logging.getLogger(__name__)


class Pool:
    """Workers that live across tasks until `close`, or end with this process, however it ends.

    Args:
        cores: The cores to share among the running tasks. None takes as many as fit in memory.
        most: The most tasks at once.
        stall_seconds: How long a task may go without a `Pulse.beat`. With None, tasks that would
            run one at a time anyway run in this process, and others get the default.
    """

    idle_seconds: float | None = None  # how long a worker waits for a task before it ends

    def __init__(self, cores: int | None, most: int, stall_seconds: float | None = None) -> None:
        self.cores, self.stall_seconds = cores or usable_cores(), stall_seconds
        self._memory = math.inf if cores else usable_memory()
        self._idle: list[Worker] = []
        self._running: dict[Any, Task] = {}  # by worker, oldest first
        self._size = max(min(most, self._affordable_cores()), 1)

    def close(self) -> None:
        """End the workers, and any tasks that they are running."""
        workers, self._idle, self._running = [*self._idle, *self._running], [], {}
        for worker in workers:
            worker.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for worker in workers:
            worker.end(max(deadline - time.monotonic(), 0))

    def run(
        self, work: Work, tasks: Iterable[Task], watch: Watch = lambda _: None
    ) -> Iterator[tuple[Task, Outcome]]:
        """Yield each task with its outcome, as they finish.

        A task is drawn only when there is room for it. `work` is sent to each worker once, so it
        is the place for what is large, such as codebooks.
        """
        if self._size == 1 and self.stall_seconds is None:
            yield from ((task, attempt(work, task, Pulse(share=self.cores))) for task in tasks)
            return
        waiting, ticked = iter(tasks), time.monotonic()
        while True:
            self._submit(work, list(islice(waiting, max(self._places() - len(self._running), 0))))
            if not self._running:
                return
            for holder, outcome in self._collect():
                if outcome.traceback:
                    log.debug("%s", outcome.traceback)
                yield self._running.pop(holder), outcome
            if time.monotonic() - ticked >= TICK_SECONDS:
                ticked = time.monotonic()
                watch(self._tick())

    def _places(self) -> int:
        """How many tasks may run now."""
        return min(self._size, self._affordable_cores())

    def _affordable_cores(self) -> int:
        """A core takes about the same memory whether it has a task of its own or helps another."""
        largest = max((worker.pulse.memory for worker in self._running), default=0)
        return max(int(min(self.cores, self._memory / (WORKER_BYTES + largest))), 1)

    def _submit(self, work: Work, tasks: list[Task]) -> None:
        workers = [self._idle.pop() if self._idle else Worker(self.idle_seconds) for _ in tasks]
        self._running.update(zip(workers, tasks, strict=True))
        # Where memory allows fewer cores than there are tasks, the latest get none, and wait.
        cores = self._affordable_cores()
        for rank, worker in enumerate(self._running):
            worker.pulse.share = len(range(rank, cores, len(self._running)))
        for worker, task in zip(workers, tasks, strict=True):
            worker.pulse.is_rationed = self._size > 1 and self._memory < math.inf
            worker.give(work, task)

    def _collect(self) -> Iterator[tuple[Any, Outcome]]:
        """Wait for up to a tick, and yield the outcomes that have come, with their workers."""
        ready = wait([worker.connection for worker in self._running], TICK_SECONDS)
        for worker in [worker for worker in self._running if worker.connection in ready]:
            if outcome := worker.receive():
                self._idle.append(worker)
                yield worker, outcome

    def _tick(self) -> list[tuple[Task, float]]:
        """Stop the workers that have stalled, and return how far the tasks have come."""
        for worker in self._running:
            # Counting ticks and not the clock's time spares a run that was suspended, as by Ctrl-Z.
            worker.check_pulse(TICK_SECONDS, self.stall_seconds or STALL_SECONDS)
        return [(task, worker.pulse.fraction) for worker, task in self._running.items()]
