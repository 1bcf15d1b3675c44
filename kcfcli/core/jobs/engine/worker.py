"""A process that does one task at a time, and whose crash or hang fails only that task."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from functools import reduce
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from types import SimpleNamespace

from kcfcli.core.errors import KcfError, describe
from kcfcli.core.jobs.engine.task import LOST, START_SECONDS, Outcome, Pulse, Task, Work

STOP_SECONDS = 2  # for a worker to clear up before it is killed
MOST_STARTS = 3  # for one task

log = logging.getLogger(__name__)


class Worker:
    """The parent's side. A process that has died is started again when it is next given a task."""

    _work: Work | None  # what the process already has

    def __init__(self, idle_seconds: float | None) -> None:
        self.pulse: Pulse = multiprocessing.RawValue(Pulse)
        self._idle_seconds = idle_seconds
        self._start()

    def give(self, work: Work, task: Task, starts: int = 1) -> None:
        self.pulse.beats, self.pulse.fraction, self.pulse.grace = 0, 0, START_SECONDS
        self._began, self._beats, self._quiet_seconds = time.monotonic(), 0, 0.0
        self._given, self._cause = (work, task, starts), ""
        self._warnings: list[str] = []
        with suppress(ConnectionError):  # That it has died is found out when its answer is read.
            self.connection.send((None if work is self._work else work, task))
        self._work = work

    def receive(self) -> Outcome | None:
        """Take one message, and return the task's outcome if that has ended."""
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            return self._after_death()
        if isinstance(message, Outcome):
            return reduce(Outcome.with_note, self._warnings, message)
        if message.name == "kcfcli.core.kernel_cache":  # News of compiling can't wait for the end.
            log.info("%s", message.msg)
        elif message.levelno >= logging.WARNING:
            self._warnings.append(message.msg)
        return None

    def check_pulse(self, seconds: float, patience: float) -> None:
        """Count `seconds` more, and kill a process that has gone too long without a beat."""
        grace, beats = self.pulse.grace, self.pulse.beats  # the reverse of their writing
        self._quiet_seconds = self._quiet_seconds + seconds if beats == self._beats else 0
        self._beats = beats
        if self._quiet_seconds > patience + grace:
            self._cause = f"Stopped after {patience:g} s without progress."
            self.process.kill()

    def end(self, seconds: float) -> None:
        self.process.join(seconds)
        self.process.kill()
        self.process.join()

    def _start(self) -> None:
        # Spawned, because a fork would copy the state of our libraries' threads without them.
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        arguments = (theirs, self.pulse, self._idle_seconds)
        self.process = context.Process(target=_serve, args=arguments, daemon=True)
        self.process.start()
        theirs.close()
        self._work = None

    def _after_death(self) -> Outcome | None:
        self.end(STOP_SECONDS)
        if self.pulse.beats or self._cause:
            cause = self._cause or _explain_exit(self.process.exitcode or 0)
            return Outcome("failed", None, None, cause, time.monotonic() - self._began, LOST)
        work, task, starts = self._given  # It died before it took this task.
        if starts > MOST_STARTS:
            raise KcfError("The worker processes die as they start; try fewer --jobs.")
        self._start()
        self.give(work, task, starts + 1)
        return None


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


def _serve(connection: Connection, pulse: Pulse, idle_seconds: float | None) -> None:
    """Be a worker process, until the parent ends or sends nothing for `idle_seconds`."""
    # The parent answers these. A handler, unlike SIG_IGN, isn't inherited by --pipe commands.
    for name in {"SIGINT", "SIGHUP"} & signal.Signals.__members__.keys():
        if signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
            signal.signal(signal.Signals[name], lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    logging.getLogger("kcfcli").addHandler(
        QueueHandler(SimpleNamespace(put_nowait=connection.send))
    )
    logging.getLogger("kcfcli").setLevel(logging.INFO)
    try:
        while connection.poll(idle_seconds):
            new_work, task = connection.recv()
            if new_work:
                work = new_work
            pulse.beats += 1
            connection.send(attempt(work, task, pulse))
    except (SystemExit, EOFError, ConnectionError):
        os._exit(128 + signal.SIGTERM)  # Python's own exit would wait for threads and numba.


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(128 + signal.SIGTERM)


def _explain_exit(status: int) -> str:
    if status >= 0:
        return f"The worker ended with status {status}."
    if -status == getattr(signal, "SIGKILL", None):
        return "The worker was killed, most likely out of memory; lower --jobs or --max-side."
    return f"The worker crashed ({signal.strsignal(-status)})."
