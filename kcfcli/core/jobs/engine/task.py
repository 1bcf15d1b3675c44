"""What goes to a worker, and what comes back."""

import ctypes
import errno
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.fingerprint import Fingerprint

STALL_SECONDS = 600  # without progress, after which a task is taken to hang
START_SECONDS = 60  # for a new worker and its imports, on a busy machine or a slow disk
PAUSE_SECONDS = 0.02
NOTABLE_BYTES = 250e6  # A task that needs less is too brief to be worth asking the parent.
LOST = errno.ECHILD  # the value of an outcome whose worker died or was stopped

Status = Literal["ok", "empty", "damaged", "failed"]


class Task(NamedTuple):
    """A clip, and what to make of it.

    Attributes:
        number: The clip's place among those of the run.
        size: The clip's bytes.
        outputs: The fingerprint of each output to store, by its suffix.
        room: The most bytes that they may take, if there is a limit.
    """

    number: int
    clip: Clip
    size: int
    outputs: dict[str, Fingerprint]
    room: int | None = None


class Outcome(NamedTuple):
    """How the work on a clip ended. A count is None where nothing was counted.

    Attributes:
        message: The warnings or the cause of the failure, without the clip's name.
        value: What a task hands back. After a failure, its `errno` if it has one.
        traceback: Of a failure that is a fault of ours.
    """

    status: Status
    frames: int | None = None
    trajectories: int | None = None
    message: str = ""
    seconds: float = 0.0
    value: Any = None
    traceback: str = ""

    def with_note(self, note: str) -> "Outcome":
        """This outcome, with a sentence added to its message unless that holds it already."""
        if note in self.message:
            return self
        return self._replace(message=f"{self.message.removesuffix('.')}. {note}".removeprefix(". "))


class Pulse(ctypes.Structure):
    """A worker's signs of life and its share of the cores, in memory shared with the parent.

    There is no lock, which a killed worker would leave held.
    """

    memory: float
    share: int
    _fields_ = (
        ("beats", ctypes.c_int64),
        ("fraction", ctypes.c_double),
        ("grace", ctypes.c_double),  # seconds more than usual that the next beat may take
        ("is_rationed", ctypes.c_bool),
        ("memory", ctypes.c_double),
        ("share", ctypes.c_int),  # of the cores; it grows as other workers run out of tasks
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

    def reserve(self, memory: float) -> None:
        """If `is_rationed`, say how many bytes the task needs, and wait until there is room."""
        is_news, self.memory = memory > max(self.memory, NOTABLE_BYTES), memory
        if is_news:
            self.share = 0
            self.beat()


Work = Callable[[Task, Pulse], Outcome]
