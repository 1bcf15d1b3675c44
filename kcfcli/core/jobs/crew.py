"""Processes that share the trackers' work in each frame.

Threads gain nothing here: half of a tracker's time is Python, between kernels too short to be worth
handing the GIL over. So a tracker's models, the attributes named in its `MODELS`, move to a helper
for good. Its few other attributes travel there and back with each call, and the frame is in shared
memory. A helper computes exactly what this process would, so who does what changes no result.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.settings import Threads
from kcfcli.core.tracking.copying import pickled
from kcfcli.core.tracking.dispatch import Call, in_turn

TRACKERS_A_PROCESS = 10  # at the least, to pay for the messages
CALLS_BEFORE_HIRING = 600  # which take about as long as a helper's start
Spans = list[tuple[int, int]]


class Crew:
    """A `Dispatch` that hires helpers once there has been enough work.

    Args:
        processes: The most to use, this one included.
        prepare: Loads the kernels. A helper is given no work until it has called this.
    """

    def __init__(self, processes: Threads, prepare: Callable[[], None]) -> None:
        self._processes = processes if callable(processes) else lambda: processes
        self._prepare, self._calls = prepare, 0
        self._stack = ExitStack()
        self.helpers: list[Helper] = []
        self._homes: weakref.WeakKeyDictionary[Any, tuple[Helper, int]] = (
            weakref.WeakKeyDictionary()
        )
        self._board: Board | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._board = None
        self._stack.close()

    def __call__(self, method: str, shared: Any, calls: Sequence[Call]) -> list[Any]:
        self._hire(len(calls))
        if self._board is None:
            return in_turn(method, shared, calls)
        shares = self._share_out(calls)
        own = shares.pop(None)
        for helper, indices in shares.items():
            assert helper
            work = [(self._homes[calls[k][0]][1], *calls[k]) for k in indices]
            helper.send((method, self._board.post(shared), work))
        results = dict(zip(own, in_turn(method, shared, [calls[k] for k in own]), strict=True))
        for helper, indices in shares.items():
            assert helper
            for index, (result, state) in zip(indices, helper.receive(), strict=True):
                results[index] = result
                calls[index][0].__dict__.update(state)
        return [results[index] for index in range(len(calls))]

    def _hire(self, trackers: int) -> None:
        wanted = min(self._processes(), trackers // TRACKERS_A_PROCESS) - 1
        self._calls += trackers * (wanted > 0)
        if len(self.helpers) < wanted and self._calls > CALLS_BEFORE_HIRING:
            if self._board is None:
                folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="kcf-"))
                self._board = Board(Path(folder))
            self.helpers.append(helper := Helper(self._prepare))
            self._stack.callback(helper.close)

    def _share_out(self, calls: Sequence[Call]) -> dict["Helper | None", list[int]]:
        """Return the indices of each helper's calls, and of our own. Even them out if need be."""
        shares: dict[Helper | None, list[int]] = {
            each: [] for each in self.helpers if each.is_ready
        }
        helpers, own = list(shares), shares.setdefault(None, [])
        for index, (tracker, _) in enumerate(calls):
            shares[self._homes.get(tracker, (None,))[0]].append(index)
        while idlest := min(helpers, key=lambda helper: len(shares[helper]), default=None):
            if len(own) < len(shares[idlest]) + 2:
                break
            shares[idlest].append(own.pop(0))  # The oldest is likeliest to last.
            tracker = calls[shares[idlest][-1]][0]
            self._homes[tracker] = idlest, idlest.adopt(tracker)
        return {helper: indices for helper, indices in shares.items() if indices or not helper}


class Board:
    """Files in memory, which hold the arrays of the value last posted."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._memory = folder, np.zeros(0, np.uint8)
        self._value, self._notice = object(), (Path(), b"", Spans())

    def post(self, value: Any) -> tuple[Path, bytes, Spans]:
        """Return the file, a pickle without its arrays, and where those lie in the file."""
        if value is not self._value:
            buffers: list[pickle.PickleBuffer] = []
            message, spans, end = pickle.dumps(value, 5, buffer_callback=buffers.append), [], 0
            for buffer in buffers:
                spans.append((end, end + len(buffer.raw())))
                end = (spans[-1][1] // 64 + 1) * 64
            path = self._notice[0]
            if end > len(self._memory):
                path = self._folder / str(end)
                self._memory = np.memmap(path, np.uint8, "w+", shape=end)
            for (start, stop), buffer in zip(spans, buffers, strict=True):
                self._memory[start:stop] = np.frombuffer(buffer.raw(), np.uint8)
            self._value, self._notice = value, (path, message, spans)
        return self._notice


class Helper:
    """One process. It ends when its input does, so it can't outlive this one."""

    def __init__(self, prepare: Callable[[], None]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the main process.
        )
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._keys, self._changes = count(), dict[int, bytes | None]()
        _write(self._input, prepare)
        waiter = ThreadPoolExecutor(1)
        self._greeting = waiter.submit(pickle.load, self._output)
        waiter.shutdown(wait=False)

    @property
    def is_ready(self) -> bool:
        """Whether it has started, and waits for work."""
        return self._greeting.done() and not self._greeting.exception()

    def adopt(self, tracker: Any) -> int:
        """Take a tracker's models out of it, and return the key under which they are kept."""
        key = next(self._keys)
        self._changes[key] = pickled({name: vars(tracker).pop(name) for name in tracker.MODELS})
        weakref.finalize(tracker, self._changes.__setitem__, key, None)
        return key

    def send(self, work: Any) -> None:
        """Hand over work, after the models that have come and gone."""
        changes = {key: self._changes.pop(key) for key in list(self._changes)}
        with suppress(BrokenPipeError):  # `receive` says so.
            _write(self._input, (changes, *work))

    def receive(self) -> Any:
        """Wait for each call's result, and its tracker's new attributes."""
        try:
            return pickle.load(self._output)
        except (EOFError, pickle.UnpicklingError):
            raise KcfError("A tracking process has died; try again with --threads 1.") from None

    def close(self) -> None:
        """End the process."""
        self._process.kill()
        self._greeting.exception()
        with suppress(BrokenPipeError), self._process:
            pass


def _write(stream: IO[bytes], value: Any) -> None:
    stream.write(pickle.dumps(value, 5))
    stream.flush()


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    pickle.load(requests)()
    _write(replies, "ready")
    models: dict[int, dict[str, Any]] = {}
    boards: dict[Path, memoryview] = {}
    while True:
        changes, method, (path, message, spans), work = pickle.load(requests)
        models |= {key: pickle.loads(change) for key, change in changes.items() if change}
        models = {key: kept for key, kept in models.items() if changes.get(key, kept)}
        if path not in boards:
            boards[path] = np.memmap(path, np.uint8, "r+").data
        shared = pickle.loads(message, buffers=[boards[path][start:stop] for start, stop in spans])
        done = []
        for key, tracker, arguments in work:
            vars(tracker).update(models[key])
            result = getattr(tracker, method)(shared, *arguments)
            models[key] = {name: vars(tracker).pop(name) for name in tracker.MODELS}
            done.append((result, vars(tracker)))
        _write(replies, done)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve(sys.stdin.buffer, sys.stdout.buffer)
