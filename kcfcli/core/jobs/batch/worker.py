"""What runs inside a worker process: one task at a time, with a pulse that the parent watches."""

import ctypes
import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kcfcli.core.errors import KcfError, describe

Value = TypeVar("Value")

START_SECONDS = 60  # for a new worker and its imports, on a busy machine or a slow disk
# Counting frames, or reaching -S, may decode a whole video before the first sign of progress.
SLOWEST_BYTES_A_SECOND = 500_000

_COMPILER_LOG = "kcfcli.core.compiled"
_pulses: Any = None
_before_exit: list[Callable[[], object]] = []


class Pulse(ctypes.Structure):
    """A running task's signs of life and its share of the cores, in memory shared with the parent.

    Each field has one writer, so there is no lock for a killed worker to leave held.
    """

    _fields_ = (
        ("beats", ctypes.c_int64),
        ("fraction", ctypes.c_double),
        ("grace", ctypes.c_double),
        ("notice", ctypes.c_char * 256),
        ("share", ctypes.c_int),
    )

    def beat(self, done: int = 0, total: int | None = None) -> None:
        """Report progress. A task that stops calling this is taken to hang."""
        self.beats += 1
        self.grace = 0.0
        if total:
            self.fraction = min(done / total, 1.0)

    def cores(self) -> int:
        """The cores that the task may use now. They grow as the other workers run out of tasks."""
        return self.share

    def allow(self, seconds: float) -> None:
        """Ask for this much longer than usual until the next beat."""
        self.grace = seconds

    def allow_opening(self, size: int) -> None:
        """Ask for the time that it may take to reach the first frame of a video of `size` bytes."""
        self.allow(START_SECONDS + size / SLOWEST_BYTES_A_SECOND)


@dataclass(frozen=True)
class Attempt(Generic[Value]):
    """What came of a task: its value, or None and the reason in `error`; and what it warned of."""

    value: Value | None = None
    error: str = ""
    seconds: float = 0.0
    warnings: tuple[str, ...] = ()
    traceback: str = ""


def start(pulses: Any) -> None:
    """Set up a new worker."""
    global _pulses
    _pulses = pulses
    # The parent answers Ctrl-C. A handler, unlike SIG_IGN, isn't inherited by --pipe commands.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: _exit())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    logging.getLogger(_COMPILER_LOG).setLevel(logging.INFO)


def attempt(function: Callable[[Any, Pulse], Value], item: object, slot: int) -> Attempt[Value]:
    """Run one task, whatever it raises."""
    listener = _Listener(_pulses[slot])
    log = logging.getLogger("kcfcli")
    log.addHandler(listener)
    began = time.perf_counter()
    value, reason, trace = None, "", ""
    try:
        value = function(item, _pulses[slot])
    except Exception as error:
        reason = describe(error)
        trace = "" if isinstance(error, KcfError) else traceback.format_exc()
    finally:
        log.removeHandler(listener)
    return Attempt(value, reason, time.perf_counter() - began, tuple(listener.warnings), trace)


@contextmanager
def if_stopped(action: Callable[[], object]) -> Iterator[None]:
    """Call `action` should the worker be stopped within the block, which skips all `finally`s."""
    _before_exit.append(action)
    try:
        yield
    finally:
        _before_exit.remove(action)


class _Listener(logging.Handler):
    """Keeps a task's warnings for its result. News of compiling can't wait that long."""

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
    _exit()


def _exit() -> None:
    try:
        for action in _before_exit:
            action()
    finally:
        os._exit(128 + signal.SIGTERM)
