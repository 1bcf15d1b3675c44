"""The changes that a user can make to marks, with undo and redo."""

from collections.abc import Callable, Container, Iterable, Sequence
from itertools import count, dropwhile
from typing import NamedTuple

from kcfcli.core.errors import OptionError
from kcfcli.core.tracking.box import Box, Mark, Status

Marks = tuple[Mark, ...]


class Change(NamedTuple):
    """One step of the history: the marks on its other side, and where it was made."""

    marks: Marks
    id: str
    frame: int | None


class Keyframes:
    """Each target's marks stay together, in order of time.

    Args:
        commit: Given the marks before any change takes effect. It returns them as they are kept,
            or raises to refuse them.
    """

    def __init__(
        self, marks: Iterable[Mark] = (), commit: Callable[[Sequence[Mark]], Marks] = tuple
    ) -> None:
        self._commit = commit
        self._undone: list[Change] = []
        self._done: list[Change] = []
        self._take(tuple(marks))

    def _take(self, marks: Marks) -> None:
        self.marks = marks
        self.by_id: dict[str, list[Mark]] = {mark.id: [] for mark in marks}
        for mark in sorted(marks, key=lambda mark: mark.frame):
            self.by_id[mark.id].append(mark)

    def place(self, id: str | None, frame: int, box: Box, status: Status = "tracked") -> None:
        """Give a target, or a new one for None, a keyframe."""
        id = id or unused_id(self.by_id)
        marks = self.by_id.get(id, [])
        mark = Mark(id, frame, box, status, marks[0].label if marks else "")
        self._replace(id, frame, [*(other for other in marks if other.frame != frame), mark])

    def end(self, id: str, frame: int) -> None:
        """Say that a target is gone from a frame on, until its next keyframe."""
        earlier = [mark for mark in self.by_id[id] if mark.frame < frame]
        if not earlier:
            first = self.by_id[id][0].frame
            raise OptionError(f"{id} starts at frame {first}; go to a later one to end it.")
        self.place(id, frame, earlier[-1].box, "lost")

    def delete_keyframe(self, id: str, frame: int) -> None:
        """Delete a keyframe, and any end that is then left with nothing before it."""
        marks = [mark for mark in self.by_id[id] if mark.frame != frame]
        if len(marks) == len(self.by_id[id]):
            raise OptionError(f"{id} has no keyframe at frame {frame}; [ and ] go to one.")
        self._replace(id, frame, dropwhile(lambda mark: mark.status == "lost", marks))

    def delete(self, id: str) -> None:
        self._replace(id, None, [])

    def rename(self, id: str, name: str) -> None:
        if not name or not name.isprintable():
            raise OptionError("A name needs some text, on one line.")
        if name != id and name in self.by_id:
            raise OptionError(f"Another target is named {name}.")
        self._replace(id, None, (mark._replace(id=name) for mark in self.by_id[id]))

    def classify(self, id: str, label: str) -> None:
        self._replace(id, None, (mark._replace(label=label) for mark in self.by_id[id]))

    def undo(self) -> Change | None:
        """Take back the last change, and return it, if there is one."""
        return self._move(self._done, self._undone)

    def redo(self) -> Change | None:
        """Make the last change undone again, and return it, if there is one."""
        return self._move(self._undone, self._done)

    def _replace(self, id: str, frame: int | None, marks: Iterable[Mark]) -> None:
        by_id = self.by_id | {id: sorted(marks, key=lambda mark: mark.frame)}
        changed = tuple(mark for marks in by_id.values() for mark in marks)
        if changed != self.marks:
            self._move([Change(changed, id, frame)], self._done)
            self._undone.clear()

    def _move(self, source: list[Change], destination: list[Change]) -> Change | None:
        if not source:
            return None
        marks = self._commit(source[-1].marks)
        destination.append(source.pop()._replace(marks=self.marks))
        self._take(marks)
        return destination[-1]


def unused_id(taken: Container[str]) -> str:
    """Return the lowest number from 1 that is no target's id."""
    return next(id for id in map(str, count(1)) if id not in taken)
