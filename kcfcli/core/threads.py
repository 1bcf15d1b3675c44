"""Spreading work over cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

GROUPS, GROUP_ROOT = "/proc/self/cgroup", "/sys/fs/cgroup"


def usable_cores() -> int:
    """Return the number of cores that this process may use, also under a container's quota."""
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) == 1:
        return 1
    from loky import cpu_count  # the one in joblib, whose import would bring NumPy

    return cpu_count()


def usable_memory() -> int:
    """Return the bytes of memory in the machine, or the limit of a container or a SLURM job."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in Path(GROUPS).read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"  # cgroup v1 or v2
            for place in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):
                    file = Path(GROUP_ROOT, controllers, place.relative_to("/"), name)
                    limits.append(int(file.read_text()))
    return min(limits)


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], pool: Executor, ahead: int
) -> Iterator[Result]:
    """Map in order, with at most `ahead` items in the pool."""
    return _in_order((pool.submit(function, item) for item in items), lambda: ahead)


def _in_order(futures: Iterable[Future[Result]], ahead: Callable[[], int]) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) >= ahead():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class Workers:
    """A thread pool for chains of generators. With one thread, the caller does the work.

    Args:
        threads: How many; or a function that says so, for a job that may be given more as it runs.
        limit: The most that are of use.
    """

    def __init__(self, threads: int | Callable[[], int], limit: int | None = None) -> None:
        self._wanted = threads if callable(threads) else lambda: threads
        self._limit = limit
        self._size = 1
        self._pools: list[ThreadPoolExecutor] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], spare: int = 1
    ) -> Iterator[Result]:
        """Map in order, with at most `spare` items waiting for a thread; if negative, idle ones."""
        remaining = iter(items)
        for item in remaining:
            if self._grow() > 1:
                futures = (self._submit(function, each) for each in chain([item], remaining))
                yield from _in_order(futures, lambda: self._size + spare)
            else:
                yield function(item)

    def _submit(self, function: Callable[[Item], Result], item: Item) -> Future[Result]:
        self._grow()
        return self._pools[-1].submit(function, item)

    def _grow(self) -> int:
        size = self._wanted() if self._limit is None else min(self._wanted(), self._limit)
        if size > self._size:
            if self._pools:
                self._pools[-1].shutdown(wait=False)
            self._size = size
            self._pools.append(ThreadPoolExecutor(size))
        return self._size
