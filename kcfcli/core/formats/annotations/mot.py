"""MOTChallenge text, whose frames and pixels count from 1.

    results, and the truth of 2015   frame, id, x, y, w, h, confidence, -1, -1, -1
    later truth                      frame, id, x, y, w, h, considered, class, visibility

A detection has the id -1. In the truth, a row with 0 in its seventh cell is to be ignored.
CVAT puts the names of the classes beside the truth, and counts its pixels from 0.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kcfcli.core.formats.annotations.clip import Clip
from kcfcli.core.formats.annotations.entry import Annotations, Entry
from kcfcli.core.formats.table import Row, Table, is_number, read_text
from kcfcli.core.tracking.box import Box, Status

BOX_COLUMNS = ("bb_left", "bb_top", "bb_width", "bb_height")
TRUTH = "gt/gt.txt"
CLASS_NAMES = "labels.txt"
IMAGE = "img1/{number:06}.jpg"


def is_bare(table: Table) -> bool:
    """Whether a table with no header has this layout."""
    first = table.rows[0]
    if not (7 <= len(first.cells) <= 10 and all(map(is_number, first.cells[:2] + first.cells[6:]))):
        return False
    if len(first.cells) == 8:
        return not any(_may_be_polygon(table, row) for row in table.rows)
    return table.number(first, 0).is_integer() and table.number(first, 1).is_integer()


def is_headed(table: Table) -> bool:
    """Whether a header was put above this layout. A table that has a frame 0 is an ordinary one."""
    header = table.header
    if not (len(header) >= 6 and "frame" in header[0] and "id" in header[1] and table.rows):
        return False
    if header[2:6] == BOX_COLUMNS:
        return True
    is_truth = len(header) == 9 and header[6].startswith(("conf", "flag")) and "vis" in header[8]
    is_result = len(header) == 10 and set(table.column(9)) == {"-1"}
    return (is_truth or is_result) and header[4][:1] == "w" and 0 not in table.numbers(0)


def read(table: Table) -> Annotations:
    """Return the rows with frames and pixels counted from 0."""
    notes = ["read as MOTChallenge text, which counts from 1."] if table.header else []
    for row in table.rows:
        if len(row.cells) < 6 or not all(row.cells[:6]):
            raise table.error(row.line, "a row of MOTChallenge text begins frame,id,x,y,w,h.")
    if set(considered := table.numbers(6)) == {0, 1}:
        table = replace(table, rows=[r for r, c in zip(table.rows, considered, strict=True) if c])
    boxes = zip(*map(table.numbers, range(2, 6)), strict=True)
    columns = (table.rows, table.integers(0), table.integers(1), boxes)
    is_truth = bool(table.rows) and len(table.rows[0].cells) == 9
    names = _class_names(table.path) if is_truth else {}
    first_pixel = 0 if names else 1
    entries = []
    for row, frame, id, (x, y, w, h) in zip(*columns, strict=True):
        if frame is None or frame < 1:
            raise table.error(
                row.line,
                f"frame is {frame}, but MOTChallenge text counts from 1. If this file counts from"
                " 0, give it a header that names every column and begins frame,id,x,y,w,h.",
            )
        name, box = "" if id == -1 else str(id), Box(x - first_pixel, y - first_pixel, w, h)
        is_covered = is_truth and not table.text(row, 8).strip("0.,")
        status: Status = "interpolated" if is_covered else "tracked"
        label = names.get(table.text(row, 7), "")
        entries.append(Entry(f"line {row.line}", name, frame - 1, box, status, label))
    return Annotations(entries, notes)


def _class_names(truth: Path) -> dict[str, str]:
    path = truth.with_name(CLASS_NAMES)
    lines = (
        read_text(path).splitlines() if truth.name == Path(TRUTH).name and path.is_file() else []
    )
    return {str(number): name.strip() for number, name in enumerate(lines, 1)}


def _may_be_polygon(table: Table, row: Row) -> bool:
    """VOT's rows have eight numbers too. They are rectangles, whose diagonals share a middle."""
    if len(row.cells) != 8:
        return True
    x1, y1, x2, y2, x3, y3, x4, y4 = (table.number(row, n, finite=False) for n in range(8))
    is_rectangle = abs(x1 + x3 - x2 - x4) + abs(y1 + y3 - y2 - y4) < 2
    return is_rectangle or not (x1 >= 1 and x1.is_integer() and y1.is_integer() and abs(x4) <= 1)


def files(clip: Clip) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each file of a sequence's folder, as CVAT imports it.

    Visibility is the share of the box inside the frame, or 0 for a box that was interpolated.
    """
    classes = {label: number for number, label in enumerate(clip.labels, 1)}
    rows = []
    for target in clip.targets:
        for frame, entry in target.boxes.items():
            x, y, w, h = entry.box
            seen = entry.status != "interpolated" and clip.inside(entry.box)
            visibility = seen.w * seen.h / (w * h) if seen else 0
            rows.append(
                f"{frame + 1},{target.number},{x:z.2f},{y:z.2f},{w:.2f},{h:.2f},1,"
                f"{classes[target.label]},{visibility:.3g}\n"
            )
    yield TRUTH, "".join(rows)
    yield f"gt/{CLASS_NAMES}", "".join(f"{_one_line(label)}\n" for label in clip.labels)
    fields = {
        "name": _one_line(clip.name),
        "imDir": "img1",
        "frameRate": max(round(clip.rate), 1),
        "seqLength": len(clip.frame_names),
        "imWidth": clip.size[0],
        "imHeight": clip.size[1],
        "imExt": ".jpg",
    }
    yield "seqinfo.ini", "[Sequence]\n" + "".join(f"{k}={value}\n" for k, value in fields.items())


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())
