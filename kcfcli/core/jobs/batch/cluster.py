"""Run tasks on a Dask cluster whose workers share this machine's files.

Each Dask thread hands its task to a worker process of ours, so a crash or a hang fails one video
there too. Dask itself repeats the tasks of a Dask worker that is lost.
"""

import logging
import multiprocessing
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any, Self, TypeVar

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.batch.pool import WorkerPool
from kcfcli.core.jobs.batch.worker import Attempt, Pulse

Item = TypeVar("Item")
Value = TypeVar("Value")

CONNECT_SECONDS = 10
POLL_SECONDS = 2
IDLE_SECONDS = 10
TASKS_A_THREAD = 3

log = logging.getLogger(__name__)


class Cluster:
    """A connection to a Dask scheduler, used as a `WorkerPool` is. `cores` limits its share."""

    def __init__(self, address: str, cores: int | None, stall_seconds: float) -> None:
        try:
            import distributed
        except ImportError as error:
            raise KcfError(
                "--scheduler needs Dask; in kcf's folder, run: pip install '.[cluster]'"
            ) from error
        if not log.isEnabledFor(logging.DEBUG):  # It logs tracebacks of errors that it raises too.
            logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self._address = address
        self._cores = cores
        self._stall_seconds = stall_seconds
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise KcfError(
                f"No Dask scheduler answers at {address}; give the address that"
                " `dask scheduler` prints, such as tcp://HOST:8786."
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def run(
        self,
        function: Callable[[Item, Pulse], Value],
        items: Iterable[Item],
        watch: Callable[[list[tuple[Item, float]]], None] | None = None,
    ) -> Iterator[tuple[Item, Attempt[Value]]]:
        """As `WorkerPool.run`, but a few items wait for each thread, and `watch` sees none."""
        waiting = iter(items)
        running: dict[Any, Item] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threads, polled = None, 0.0
        while True:
            if time.monotonic() - polled >= POLL_SECONDS:
                before, threads, polled = threads, self._count_threads(), time.monotonic()
                if threads == 0 != before:
                    log.info("Waiting for a Dask worker to join %s.", self._address)
                if watch:
                    watch([])
            room = (self._cores or TASKS_A_THREAD * (threads or 1)) - len(running)
            for item in islice(waiting, max(room, 0)):
                task = _Task(function, item, self._stall_seconds)
                future = self._client.submit(_run_isolated, task, pure=False)
                future.add_done_callback(finished.put)
                running[future] = item
            if not running:
                return
            try:
                future = finished.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            yield running.pop(future), self._outcome(future)

    def _count_threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except Exception as error:
            raise self._lost() from error

    def _outcome(self, future: Any) -> Attempt[Any]:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return Attempt(error="Each Dask worker that took this video died.")
        except CancelledError as error:
            raise self._lost() from error
        except Exception as error:
            raise KcfError(
                f"The cluster can't run our tasks ({error}); install the same kcf for the"
                " scheduler and every worker."
            ) from error

    def _lost(self) -> KcfError:
        return KcfError(f"Lost the Dask scheduler at {self._address}; run again to resume.")


class _Task:
    """A plain class, because Dask takes tuples and dataclasses apart in search of its own keys."""

    def __init__(self, function: Any, item: object, stall_seconds: float) -> None:
        self.function = function
        self.item = item
        self.stall_seconds = stall_seconds


class _Spares:
    """The pools of a Dask worker that are between tasks. Each closes if none comes for a while."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timers: dict[WorkerPool, threading.Timer] = {}

    def take(self) -> WorkerPool | None:
        with self._lock:
            if not self._timers:
                return None
            pool, timer = self._timers.popitem()
        timer.cancel()
        return pool

    def keep(self, pool: WorkerPool) -> None:
        timer = threading.Timer(IDLE_SECONDS, self._expire, [pool])
        timer.daemon = True
        with self._lock:
            self._timers[pool] = timer
        timer.start()

    def _expire(self, pool: WorkerPool) -> None:
        with self._lock:
            spare = self._timers.pop(pool, None)
        if spare:
            pool.close()


_spares = _Spares()


def _run_isolated(task: _Task) -> Attempt[Any]:
    from distributed import get_worker

    host = get_worker()
    state = host.state.tasks[host.get_current_task()]

    def stop_if_abandoned(_: object) -> None:
        if state.state == "cancelled":
            raise CancelledError

    # Dask's workers are daemons, which may start no process for fear of orphans. Ours leave none.
    multiprocessing.current_process().daemon = False
    pool = _spares.take() or WorkerPool(1)
    pool.stall_seconds = task.stall_seconds
    try:
        [(_, attempt)] = pool.run(task.function, [task.item], stop_if_abandoned)
    except BaseException:
        pool.close()
        raise
    _spares.keep(pool)
    return attempt
