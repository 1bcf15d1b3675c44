"""Run tasks on a Dask cluster whose workers share this machine's files.

Each Dask thread hands its task to a worker process of ours, so a crash or a hang fails one video
there too. Dask itself repeats the tasks of a Dask worker that is lost.
"""

import logging
import multiprocessing
import pickle
import queue
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.engine.pool import TICK_SECONDS, Pool
from kcfcli.core.jobs.engine.task import LOST, Outcome, Task, Work

CONNECT_SECONDS = 10
IDLE_SECONDS = 10
MOST_SUBMITTED = 5000  # The scheduler queues those that its workers have no room for.

log = logging.getLogger(__name__)
_dask_thread = threading.local()


class Cluster(Pool):
    """A pool whose workers are a Dask scheduler's. `cores` limits its share of them."""

    def __init__(self, address: str, cores: int | None, stall_seconds: float) -> None:
        try:
            import distributed
        except ImportError as error:
            raise KcfError(
                "--scheduler needs Dask; in kcf's folder, run: pip install '.[cluster]'"
            ) from error
        super().__init__(1, 1, stall_seconds)
        if not log.isEnabledFor(logging.DEBUG):  # It logs tracebacks of errors that it raises too.
            logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self._address, self._share = address, cores or MOST_SUBMITTED
        self._finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise KcfError(
                f"No Dask scheduler answers at {address}; give the address that"
                " `dask scheduler` prints, such as tcp://HOST:8786."
            ) from error
        if not self._client.nthreads():
            log.info("Waiting for a Dask worker to join %s.", address)

    def close(self) -> None:
        self._client.close()

    def _places(self) -> int:
        if self._client.status != "running":
            raise self._lost()
        return self._share

    def _submit(self, work: Work, tasks: list[Task]) -> None:
        for task in tasks:
            # As bytes, because Dask takes tuples and dataclasses apart in search of its own keys.
            packed = pickle.dumps((work, task, self.stall_seconds))
            future = self._client.submit(_run_isolated, packed, pure=False)
            future.add_done_callback(self._finished.put)
            self._running[future] = task

    def _collect(self) -> Iterator[tuple[Any, Outcome]]:
        from distributed import KilledWorker

        try:
            future = self._finished.get(timeout=TICK_SECONDS)
            yield future, future.result()
        except queue.Empty:
            return
        except KilledWorker:
            cause = "Each Dask worker that took this video died."
            yield future, Outcome("failed", message=cause, value=LOST)
        except CancelledError as error:
            raise self._lost() from error
        except Exception as error:
            raise KcfError(
                f"The cluster can't run our tasks ({error}); install the same kcf for the"
                " scheduler and every worker."
            ) from error

    def _tick(self) -> list[tuple[Task, float]]:
        return []

    def _lost(self) -> KcfError:
        return KcfError(f"Lost the Dask scheduler at {self._address}; run again to resume.")


def _run_isolated(packed: bytes) -> Outcome:
    from distributed import get_worker

    host = get_worker()
    state = host.state.tasks[host.get_current_task()]

    def stop_if_abandoned(_: object) -> None:
        if state.state == "cancelled":
            raise CancelledError

    # Dask's workers are daemons, which may start no process for fear of orphans. Ours leave none.
    multiprocessing.current_process().daemon = False
    pool = vars(_dask_thread).setdefault("pool", Pool(1, 1))
    pool.idle_seconds = IDLE_SECONDS
    work, task, pool.stall_seconds = pickle.loads(packed)
    try:
        [(_, outcome)] = pool.run(work, [task], stop_if_abandoned)
    except BaseException:
        pool.close()
        raise
    return outcome
