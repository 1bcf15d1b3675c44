"""Person boxes: DenseTrackStab's `-H` file, or any box file in its place.

A `-H` line is a label, then `left top right bottom confidence` for each person. Its coordinates
count from the centre of the first pixel, where a `Box` counts from that pixel's corner.
"""

import logging
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.annotations import mot, yolo
from kcfcli.core.formats.annotations.reading import open_boxes
from kcfcli.core.formats.boxes import BoxFile, BoxSource, Video
from kcfcli.core.formats.table import Row, Table
from kcfcli.core.tracking.box import Box, Result

GROUP = 5
_LABEL = re.compile(r"[+-]?[0-9]+([.,]0*)?")

log = logging.getLogger(__name__)


class PersonBoxes(NamedTuple):
    """Each frame's people, and the number of lines if the file must have one for each frame."""

    by_frame: dict[int, list[Box]]
    lines: int | None


def read_people(
    source: BoxSource, video: Video = None, count: Callable[[], int | None] = lambda: None
) -> PersonBoxes:
    """Read either kind of file. `count` gives the number of frames in the whole video."""
    contents = open_boxes(source)
    if isinstance(contents, Table) and _may_be_h_file(contents):
        return _read_lines(contents, count)
    file = BoxFile(source, contents)
    if not file.has_frames:
        raise _refusal(file.path)
    file.log_notes()
    return PersonBoxes(file.by_frame(video), None)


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


def _may_be_h_file(table: Table) -> bool:
    """Whether a table has lines of whole boxes, under the names of their columns or under none."""
    if table.header:
        is_named = table.header[1:-1] == ("left", "top", "right", "bottom")
        return is_named and table.column(0) == list(map(str, range(len(table.rows))))
    if yolo.is_yolo(table) and not _is_bb(table):
        return False
    return not table.rows or _has_whole_boxes(table) or not mot.is_bare(table)


def _is_bb(table: Table) -> bool:
    return table.path.suffix.lower() == ".bb"


def _has_whole_boxes(table: Table) -> bool:
    return any(len(row.cells) % GROUP == 1 for row in table.rows)


def _refusal(path: Path) -> KcfError:
    return KcfError(
        f"{path} is not a person-box file; give a line a frame, with its number and then left top"
        " right bottom confidence for each person, or a box table with a frame column."
    )


def _read_lines(table: Table, count: Callable[[], int | None]) -> PersonBoxes:
    rows = table.rows
    if not rows or not all(_LABEL.fullmatch(row.cells[0]) for row in rows):
        raise _refusal(table.path)
    filled = [row for row in rows if len(row.cells) > 1]
    ragged = [row for row in filled if (len(row.cells) - 1) % GROUP]
    labels = [table.integer(row, 0) for row in rows]
    # A column of numbers that don't count up, such as GOT-10k's flags, is no file of empty frames.
    is_counted = labels == list(range(labels[0], labels[0] + len(rows)))
    if len(ragged) == len(filled) and (filled or not (is_counted or _is_bb(table))):
        raise _refusal(table.path)
    if ragged:
        log.warning(
            "%s, line %d: dropping an incomplete box (%d lines have one).",
            *(table.path, ragged[0].line, len(ragged)),
        )
    boxes = [_boxes(table, row) for row in rows]
    if filled and all(max(box) <= 1.5 for found in boxes for box in found):
        raise KcfError(f"{table.path}: every box is under a pixel; give pixels, not shares.")
    base = None if is_counted and labels[0] in (0, 1) else _base(table.path, labels, count())
    if base is None:
        return PersonBoxes(dict(enumerate(boxes)), len(rows))
    by_frame: dict[int, list[Box]] = {}
    for label, found in zip(labels, boxes, strict=True):
        by_frame.setdefault(label - base, []).extend(found)
    return PersonBoxes(by_frame, None)


def _base(path: Path, labels: list[int], count: int | None) -> int | None:
    """Return the label of frame 0, if labels that start late, skip or repeat are frames at all.

    DenseTrackStab ignores the labels, so a file made for it may have any, with a line a frame.
    """
    low, high = min(labels), max(labels)
    if low == high and len(labels) + 1 >= (count or 0):
        return None
    base = int(low > 0 and high == count)
    if low >= 0 and (count is None or high - base < count):
        log.warning(
            "%s doesn't have one line for each frame; its numbers are taken for frames from %d.",
            *(path, base),
        )
        return base
    if len(labels) == count:
        log.warning("%s numbers other frames than the video's; line n is taken for frame n.", path)
        return None
    raise KcfError(
        f"{path} has {len(labels)} lines, numbered {low} to {high}, and the video has {count}"
        " frames; number them from 0, or give every frame a line."
    )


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
