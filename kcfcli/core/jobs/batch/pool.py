"""Run tasks in worker processes, so that a crash, a hang or a lack of memory fails only one."""

import logging
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, Self, TypeVar

from pebble import ProcessExpired, ProcessPool

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.batch import worker
from kcfcli.core.jobs.batch.settings import STALL_SECONDS
from kcfcli.core.jobs.batch.worker import Attempt, Pulse

Item = TypeVar("Item")
Value = TypeVar("Value")

TICK_SECONDS = 0.25
MOST_TRIES = 3

log = logging.getLogger(__name__)


@dataclass
class _Task:
    item: Any
    slot: int
    began: float = field(default_factory=time.monotonic)
    tries: int = 0
    beats: int = 0
    quiet_seconds: float = 0.0


class WorkerPool:
    """Spawned workers that live across tasks and end with this process, however it ends.

    Args:
        cores: The cores to keep busy. They are shared among the tasks that are running.
        workers: The most tasks at once, if fewer than `cores`.
        stall_seconds: How long a task may go without a `Pulse.beat`.
    """

    def __init__(
        self, cores: int, workers: int | None = None, stall_seconds: float = STALL_SECONDS
    ) -> None:
        self._cores = cores
        self._workers = max(min(cores, cores if workers is None else workers), 1)
        self.stall_seconds = stall_seconds
        self._notices = {b""}
        # Spawned, because a fork would copy the state of our libraries' threads without them.
        context: Any = multiprocessing.get_context("spawn")
        self._pulses = context.RawArray(Pulse, self._workers)
        self._new_pool = partial(
            ProcessPool, self._workers, 0, worker.start, (self._pulses,), context
        )
        self._pool = self._new_pool()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers, and any tasks that they are running."""
        self._pool.stop()
        self._pool.join()

    def run(
        self,
        function: Callable[[Item, Pulse], Value],
        items: Iterable[Item],
        watch: Callable[[list[tuple[Item, float]]], None] | None = None,
    ) -> Iterator[tuple[Item, Attempt[Value]]]:
        """Yield each item with what came of `function(item, pulse)`, as they finish.

        An item is drawn only when a worker is free for it. `watch` gets the running items and
        how far each has come, from 0 to 1, a few times a second.
        """
        waiting = iter(items)
        running: dict[Future[Attempt[Value]], _Task] = {}
        ticked = time.monotonic()
        self._fill(running, function, waiting)
        while running:
            done, _ = wait(running, TICK_SECONDS, FIRST_COMPLETED)
            if not self._pool.active:
                self._restart(running, function)
                continue
            self._pass_on_notices()
            for future in done:
                task = running.pop(future)
                yield task.item, self._outcome(future, task)
            self._fill(running, function, waiting)
            if time.monotonic() - ticked >= TICK_SECONDS:
                ticked = time.monotonic()
                self._stop_stalled(running)
                if watch:
                    watch([(t.item, self._pulses[t.slot].fraction) for t in running.values()])

    def _fill(self, running: dict[Any, _Task], function: Any, waiting: Iterator[Any]) -> None:
        """Give each free worker a task, and share the cores among all the tasks."""
        free = set(range(self._workers)) - {task.slot for task in running.values()}
        new = [_Task(item, free.pop()) for item in islice(waiting, len(free))]
        for task in new:
            self._pulses[task.slot] = Pulse(grace=worker.START_SECONDS)
        tasks = [*running.values(), *new]
        for rank, task in enumerate(tasks):
            self._pulses[task.slot].share = len(range(rank, self._cores, len(tasks)))
        for task in new:
            running[self._schedule(function, task)] = task

    def _schedule(self, function: Any, task: _Task) -> Future[Any]:
        task.tries += 1
        if task.tries > MOST_TRIES:
            raise KcfError("The worker processes die as they start; try a smaller -j.")
        try:
            return self._pool.schedule(worker.attempt, (function, task.item, task.slot))
        except RuntimeError:
            return Future()  # The pool has given up, so `_restart` will schedule it again.

    def _restart(self, running: dict[Any, _Task], function: Any) -> None:
        """Replace the pool. pebble gives up if a worker dies while no task is running."""
        self.close()
        self._pool = self._new_pool()
        tasks = list(running.values())
        running.clear()
        running.update({self._schedule(function, task): task for task in tasks})

    def _stop_stalled(self, running: dict[Any, _Task]) -> None:
        # Counting ticks and not the clock's time spares a run that was suspended, as by Ctrl-Z.
        for future, task in running.items():
            pulse = self._pulses[task.slot]
            grace, beats = pulse.grace, pulse.beats  # in the reverse of the order of writing
            alive = beats != task.beats or not future.running()
            task.beats = beats
            task.quiet_seconds = 0.0 if alive else task.quiet_seconds + TICK_SECONDS
            if task.quiet_seconds > self.stall_seconds + grace:
                future.cancel()  # pebble ends the worker and starts another

    def _pass_on_notices(self) -> None:
        for notice in {pulse.notice for pulse in self._pulses} - self._notices:
            self._notices.add(notice)
            log.info("%s", notice.decode(errors="replace"))

    def _outcome(self, future: Future[Attempt[Value]], task: _Task) -> Attempt[Value]:
        if future.cancelled():
            reason = f"Stopped after {self.stall_seconds:g} s without progress."
        else:
            try:
                return future.result()
            except ProcessExpired as error:
                reason = _explain_exit(error.exitcode)
        return Attempt(error=reason, seconds=time.monotonic() - task.began)


def _explain_exit(status: int) -> str:
    if status >= 0:
        return f"The worker ended with status {status}."
    if -status == getattr(signal, "SIGKILL", None):
        return "The worker was killed, most likely out of memory; lower -j or --max-side."
    return f"The worker crashed ({signal.strsignal(-status)})."
