"""Person boxes: DenseTrackStab's `-H` file, or any box table in its place.

A `-H` line is a label, then `left top right bottom confidence` for each person. Its coordinates
count from the centre of the first pixel, where a `Box` counts from that pixel's corner.
"""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.boxes import COLUMNS, BoxFile, box_columns
from kcfcli.core.formats.table import Row, Table, read_table
from kcfcli.core.tracking.box import Box, Result

GROUP = 5
_LABEL = re.compile(r"[+-]?[0-9]+([.,]0*)?")

log = logging.getLogger(__name__)


class PersonBoxes(NamedTuple):
    """Each frame's people, and the number of frames that a `-H` file has lines for."""

    by_frame: dict[int, list[Box]]
    lines: int | None


def read_people(path: Path, video: Path | None = None) -> PersonBoxes:
    """Read either kind of file. As in DenseTrackStab, line i is frame i whatever its label."""
    table = read_table(path, COLUMNS)
    if box_columns(table) and "frame" in table.header and not _is_headed_h_file(table):
        return PersonBoxes(BoxFile(table).by_frame(video), None)
    rows = [row for row in table.rows if _LABEL.fullmatch(row.cells[0])]
    filled = [row for row in rows if len(row.cells) > 1]
    ragged = [row for row in filled if (len(row.cells) - 1) % GROUP]
    if not rows or (ragged and len(ragged) == len(filled)):
        raise KcfError(
            f"{path} is not a person-box file; give a line a frame, with its number and then"
            " left top right bottom confidence for each person, or the CSV of `kcf track`."
        )
    if ragged:
        log.warning(
            "%s, line %d: dropping an incomplete box (%d lines have one).",
            *(path, ragged[0].line, len(ragged)),
        )
    return PersonBoxes({frame: _boxes(table, row) for frame, row in enumerate(rows)}, len(rows))


def people_line(frame: int, people: Iterable[Result], size: tuple[int, int]) -> bytes:
    """Return a frame's `-H` line. DenseTrackStab reads past its image unless boxes are clipped."""
    line = str(frame)
    for box, confidence, _ in people:
        left, top, right, bottom = _corners(box)
        left, top = max(left, 0), max(top, 0)
        right, bottom = min(right, size[0] - 1), min(bottom, size[1] - 1)
        if left <= right and top <= bottom:
            line += f" {left:.2f} {top:.2f} {right:.2f} {bottom:.2f} {confidence:.3f}"
    return line.encode() + b"\n"


def _corners(box: Box) -> tuple[float, float, float, float]:
    """Return left, top, right and bottom, counted from the centre of the first pixel."""
    return box.x - 0.5, box.y - 0.5, box.x + box.w - 0.5, box.y + box.h - 0.5


def _is_headed_h_file(table: Table) -> bool:
    """Whether a table is a `-H` file, a line a frame, under the names of its columns."""
    if table.header[:GROUP] != ("frame", "left", "top", "right", "bottom"):
        return False
    labels = [table.integer(row, "frame") for row in table.rows]
    return len(table.header) == 1 + GROUP and labels == list(range(len(labels)))


def _boxes(table: Table, row: Row) -> list[Box]:
    boxes = []
    for first in range(1, len(row.cells) - GROUP + 1, GROUP):
        left, top, right, bottom = (table.number(row, first + offset) for offset in range(4))
        if right < left or bottom < top:
            raise table.error(
                row.line, "a box ends before it begins; give left top right bottom, not a size."
            )
        boxes.append(Box(left + 0.5, top + 0.5, right - left, bottom - top))
    return boxes
