"""One target with a row a frame and no header, as OTB, VOT, GOT-10k and LaSOT give their truth."""

from itertools import accumulate
from pathlib import Path

from kcfcli.core.errors import KcfError
from kcfcli.core.formats import benchmarks
from kcfcli.core.formats.annotations.entry import NO_BOX, Annotations, Entry, enclosing
from kcfcli.core.formats.table import Row, Table, is_number
from kcfcli.core.tracking.box import Box

VOT_CODES = {("0",), ("1",), ("2",)}  # in place of a box: unknown, started here, failed


def read(table: Table, id: str = "") -> Annotations:
    """Return the rows. A benchmark's truth is read with what its folder says of it."""
    hidden, first_frame = set(), None
    if benchmarks.is_truth(table.path.name):
        folder = table.path.parent
        hidden = benchmarks.hidden_rows(folder)
        first_frame = benchmarks.first_frame(folder, len(table.rows))
    entries = [
        Entry(f"line {row.line}", id, None, _box(table, row), "lost" if n in hidden else "tracked")
        for n, row in enumerate(table.rows)
    ]
    if entries and not any(len(row.cells) > 1 for row in table.rows):
        raise _other_format(table.path, table.rows[0])
    return Annotations(entries, is_bare=True, first_frame=first_frame)


def _box(table: Table, row: Row) -> Box:
    if row.cells in VOT_CODES:
        return NO_BOX
    if row.cells[0][:1] == "m" and row.cells[0][1:].lstrip("-").isdecimal():
        return _around_mask(table, Row(row.line, (row.cells[0][1:], *row.cells[1:])))
    if len(row.cells) not in (4, 8):
        raise _other_format(table.path, row)
    values = [table.number(row, column, finite=False) for column in range(len(row.cells))]
    return Box(*values) if len(values) == 4 else enclosing(values)


def _around_mask(table: Table, row: Row) -> Box:
    """A VOT mask is a region x, y, w, h, then the lengths of its runs of 0 and 1 along its rows."""
    x, y, w, _, *runs = (table.integer(row, column) for column in range(max(len(row.cells), 4)))
    ends, points = list(accumulate(runs)), []
    for start, end in zip(ends[::2], ends[1::2], strict=False):
        if end > start and w > 0:
            (top, left), (bottom, right) = divmod(start, w), divmod(end - 1, w)
            if bottom > top:
                left, right = 0, w - 1
            points += [x + left, y + top, x + right + 1, y + bottom + 1]
    return enclosing(points) if points else NO_BOX


def _other_format(path: Path, row: Row) -> KcfError:
    """Return the refusal of a row, with the name of its format if that can be told."""
    count, words = len(row.cells), [n for n, cell in enumerate(row.cells) if not is_number(cell)]
    if 15 <= count <= 18 and words in ([0], [2]):
        cause = "this is KITTI's format, which isn't read; convert it to MOTChallenge text"
    elif path.suffix.lower() == ".bb":
        cause = "this is DenseTrackStab's person-box file, which only -H reads; give a box table"
    elif (
        not words and count > 4 and all(0 <= float(c.replace(",", ".")) <= 1 for c in row.cells[1:])
    ):
        cause = "this is YOLO text with polygons or key points, which isn't read; export boxes"
    else:
        cause = (
            "a row without a header holds x,y,w,h, a polygon's 8 numbers or MOTChallenge's 7 to"
            f" 10, and this one has {count} cells. For another table, add a header such as"
            " frame,id,x,y,w,h; frames and pixels then count from 0"
        )
    return KcfError(f"{path}, line {row.line}: {cause}.")
