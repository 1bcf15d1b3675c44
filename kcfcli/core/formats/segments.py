"""What a scan found in a video, as the rows of two tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from kcfcli.core.encoding.scanning import Segment, Windows
from kcfcli.core.formats.spreadsheet import csv_cell, write_rows

SPAN_COLUMNS = ("video", "start", "end", "start_time", "end_time")
SEGMENT_COLUMNS = (*SPAN_COLUMNS, "label", "probability")

Row = tuple[Any, ...]  # the SPAN_COLUMNS, and then labels and numbers


@dataclass(frozen=True, eq=False)
class Scan:
    """A video's windows and segments.

    Attributes:
        times: (frames,) in seconds, or NaN if the video has no clock.
        probabilities: (windows, classes), with NaN where a window has no rows.
    """

    name: str
    classes: tuple[str, ...]
    times: np.ndarray
    windows: Windows
    probabilities: np.ndarray
    segments: list[Segment]

    def segment_rows(self) -> Iterator[Row]:
        for start, end, label, probability in self.segments:
            yield *self._span(start, end), self.classes[label], probability

    def window_rows(self, *, as_probabilities: bool) -> Iterator[Row]:
        """The frames that each window stands for, and a value for each class."""
        values = self.probabilities if as_probabilities else self.windows.scores
        for start, end, own in zip(self.windows.starts, self.windows.ends, values, strict=True):
            yield *self._span(int(start), int(end)), *own.tolist()

    def _span(self, start: int, end: int) -> Row:
        return self.name, start, end, float(self.times[start]), float(self.times[end])


def write_header(stream: BinaryIO, columns: Sequence[str]) -> None:
    write_rows(stream, [map(csv_cell, columns)])


def write_spans(stream: BinaryIO, rows: Iterable[Row]) -> None:
    write_rows(stream, ([csv_cell(name, path=True), *map(_cell, rest)] for name, *rest in rows))


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return csv_cell(value)
    return str(value) if isinstance(value, int) else "" if np.isnan(value) else f"{value:.4f}"
