"""What goes to a worker, and what comes back."""

from typing import Any, Literal, NamedTuple

from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.fingerprint import Fingerprint

STALL_SECONDS = 600  # without progress, after which a task is taken to hang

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
