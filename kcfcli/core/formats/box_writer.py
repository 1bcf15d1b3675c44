"""Tracked boxes out, as CSV, MOTChallenge text or OTB lines; and marks, as a box file."""

from collections.abc import Iterable, Mapping
from typing import BinaryIO

from kcfcli.core.formats.spreadsheet import csv_cell
from kcfcli.core.tracking.box import Mark, Result


def csv_columns(labels: Mapping[str, str]) -> list[str]:
    """Return the header for targets with these classes."""
    return ["frame", "time", "id", "x", "y", "w", "h", "score", "status"] + ["label"] * bool(labels)


class BoxWriter:
    """Writes each frame's results. `ids` are those of the targets known beforehand.

    If any target has a class in `labels`, the CSV gets a last column for them.
    """

    def __init__(
        self,
        stream: BinaryIO,
        kind: str,
        ids: Iterable[str],
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self._labels = labels or {}
        self._stream = stream
        self._line = {"csv": self._csv, "mot": self._mot, "otb": self._otb}[kind]
        # MOTChallenge ids are integers, so if any is a word, all are numbered as they appear.
        self._keeps_ids = all(id.isascii() and id.isdigit() for id in ids)
        self._numbers: dict[str, int] = {}
        # Held back until the first frame, so that a run which fails before it prints nothing.
        self._header = ",".join(csv_columns(self._labels)) + "\n" if kind == "csv" else ""

    def write(self, frame: int, time: float | None, results: Mapping[str, Result]) -> None:
        lines = "".join([self._line(frame, time, id, result) for id, result in results.items()])
        self._stream.write((self._header + lines).encode(errors="surrogateescape"))
        self._header = ""

    def _csv(self, frame: int, time: float | None, id: str, result: Result) -> str:
        seconds = "" if time is None else f"{time:.4f}"
        box = _numbers(*result.box)
        label = "," + csv_cell(self._labels.get(id, "")) if self._labels else ""
        return f"{frame},{seconds},{csv_cell(id)},{box},{result.score:.4f},{result.status}{label}\n"

    def _mot(self, frame: int, time: float | None, id: str, result: Result) -> str:
        if result.status == "lost":
            return ""
        number = id if self._keeps_ids else self._numbers.setdefault(id, len(self._numbers) + 1)
        x, y, w, h = result.box
        return f"{frame + 1},{number},{_numbers(x + 1, y + 1, w, h)},{result.score:.4f},-1,-1,-1\n"

    def _otb(self, frame: int, time: float | None, id: str, result: Result) -> str:
        return _numbers(*result.box) + "\n"


def marks_table(marks: Iterable[Mark]) -> bytes:
    """Return a box file that reads back as these marks, to a hundredth of a pixel."""
    rows = (
        f"{csv_cell(id)},{csv_cell(label)},{frame},{_numbers(*box)},{status}\n"
        for id, frame, box, status, label in marks
    )
    return "".join(["id,label,frame,x,y,w,h,status\n", *rows]).encode(errors="surrogateescape")


def _numbers(x: float, y: float, w: float, h: float) -> str:
    return f"{x:z.2f},{y:z.2f},{w:.2f},{h:.2f}"
