"""The side of the pool that does the work: one task at a time, with a pulse that is watched."""

import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

from kcfcli.core.errors import KcfError, describe
from kcfcli.core.jobs.engine.task import Outcome, Task

START_SECONDS = 60  # for a new worker and its imports, on a busy machine or a slow disk
PAUSE_SECONDS = 0.02
NOTABLE_BYTES = 250e6  # A task that needs less is too brief to be worth asking the parent.

_COMPILER_LOG = "kcfcli.core.kernel_cache"


class Pulse(ctypes.Structure):
    """A worker's signs of life and its share of the cores, in memory shared with the parent.

    There is no lock, which a killed worker would leave held.
    """

    memory: float
    share: int
    _fields_ = (
        ("beats", ctypes.c_int64),
        ("fraction", ctypes.c_double),
        ("grace", ctypes.c_double),
        ("is_rationed", ctypes.c_bool),
        ("memory", ctypes.c_double),
        ("notice", ctypes.c_char * 256),
        ("share", ctypes.c_int),
    )

    def beat(self, done: int = 0, total: int | None = None) -> None:
        """Report progress. A task that stops calling this is taken to hang."""
        self.beats += 1
        self.grace = 0.0
        if total:
            self.fraction = min(done / total, 1.0)
        while not self.share:
            time.sleep(PAUSE_SECONDS)
            self.beats += 1

    def cores(self) -> int:
        """The cores that the task may use now. They grow as the other workers run out of tasks."""
        return max(self.share, 1)

    def allow(self, seconds: float) -> None:
        """Ask for this much longer than usual until the next beat."""
        self.grace = seconds

    def reserve(self, memory: float) -> None:
        """If `is_rationed`, say how many bytes the task needs, and wait until there is room."""
        is_news, self.memory = memory > max(self.memory, NOTABLE_BYTES), memory
        if is_news:
            self.share = 0
            self.beat()


Work = Callable[[Task, Pulse], Outcome]


def attempt(work: Work, task: Task, pulse: Pulse) -> Outcome:
    """Run one task. What it raises becomes its outcome."""
    began = time.perf_counter()
    try:
        outcome = work(task, pulse)
    except Exception as error:
        number = getattr(error, "errno", None) or getattr(error.__cause__, "errno", None)
        trace = "" if isinstance(error, KcfError) else traceback.format_exc()
        outcome = Outcome("failed", message=describe(error), value=number, traceback=trace)
    return outcome._replace(seconds=time.perf_counter() - began)


def serve(connection: Connection, pulse: Pulse, idle_seconds: float | None) -> None:
    """Be a worker process, until the parent ends or sends nothing for `idle_seconds`."""
    # The parent answers these. A handler, unlike SIG_IGN, isn't inherited by --pipe commands.
    for name in {"SIGINT", "SIGHUP"} & signal.Signals.__members__.keys():
        if signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
            signal.signal(signal.Signals[name], lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    listener = _Listener(pulse)
    logging.getLogger("kcfcli").addHandler(listener)
    logging.getLogger("kcfcli").setLevel(logging.INFO)
    work = None
    try:
        while connection.poll(idle_seconds):
            new_work, task = connection.recv()
            work = new_work or work
            assert work is not None
            pulse.beats += 1
            outcome = attempt(work, task, pulse)
            while listener.warnings:
                outcome = outcome.with_note(listener.warnings.pop(0))
            connection.send(outcome)
    except (SystemExit, EOFError, ConnectionError):
        os._exit(128 + signal.SIGTERM)  # Python's own exit would wait for threads and numba.


class _Listener(logging.Handler):
    """Keeps a task's warnings for its outcome. News of compiling can't wait that long."""

    def __init__(self, pulse: Pulse) -> None:
        super().__init__()
        self.pulse = pulse
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == _COMPILER_LOG:
            self.pulse.notice = record.getMessage().encode()[:255]
        elif record.levelno >= logging.WARNING:
            self.warnings.append(record.getMessage())


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(128 + signal.SIGTERM)
