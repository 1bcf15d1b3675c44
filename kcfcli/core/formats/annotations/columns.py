"""Box tables with a header. A column that may change what the rows mean is read or refused."""

import re
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import PurePath

from kcfcli.core.formats.annotations import mot
from kcfcli.core.formats.annotations.entry import Annotations, Entry
from kcfcli.core.formats.spreadsheet import unguarded
from kcfcli.core.formats.table import Row, Table, is_number
from kcfcli.core.tracking.box import Box, Status
from kcfcli.core.video.names import IMAGE_SUFFIXES

BY_SIZE = (
    ("x", "y", "w", "h"),
    ("x", "y", "width", "height"),
    ("left", "top", "width", "height"),
    mot.BOX_COLUMNS,
)
BY_CORNERS = (
    ("x1", "y1", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("left", "top", "right", "bottom"),
    ("xtl", "ytl", "xbr", "ybr"),
)
COLUMNS = frozenset({"video", "id", "label", "frame", "time", "score", "status"}).union(
    *BY_SIZE, *BY_CORNERS
)
# Other names for our columns, in letters alone: "Frame #" is frame, and "Track ID" trackid.
ALIASES = {
    "frame": re.compile(r"frames?(id|idx|index|n|no|nr|num|number)?"),
    "id": re.compile(r"(track|tracker|target|obj|object|person|instance)(id|no|nr|number)?"),
    "label": re.compile(r"(label|class|category)(name)?"),
    "video": re.compile(r"(video|clip|sequence|file)(id|name|file|path)?|path"),
}
STATUSES: dict[str, Status] = {
    **dict.fromkeys(("", "tracked", "ok", "visible"), "tracked"),
    "interpolated": "interpolated",
    **dict.fromkeys(("lost", "absent", "outside", "hidden"), "lost"),
}
# Columns of yes or no, and the answer with which a row's target is absent.
ABSENT_IF = {
    **dict.fromkeys(("lost", "absent", "outside", "outofview", "hidden", "ignore"), True),
    **dict.fromkeys(("visible", "present", "exist", "exists", "valid"), False),
}
ANSWERS = {"true": True, "yes": True, "y": True, "false": False, "no": False, "n": False}
_TELLS_WHEN = re.compile(r".*(frame|time|image|img|file).*|t|f|fr|ms|pts|secs?|seconds?")
_ROTATION = re.compile(r"(angle|rotation|theta)(deg|rad)?")


def box_columns(table: Table) -> tuple[str, ...] | None:
    """Return the four columns of the header that hold a box, if it has them."""
    return next((names for names in BY_SIZE + BY_CORNERS if set(names) <= set(table.header)), None)


def read(table: Table) -> Annotations:
    """Return a table's rows, with a note of the columns that go unused."""
    names = box_columns(table)
    if names is None:
        raise table.error(
            table.header_line,
            "the header names no box; use x,y,w,h or left,top,width,height or x1,y1,x2,y2.",
        )
    if mot.is_headed(table):
        return mot.read(table)
    table = _with_our_names(table)
    flags = [name for name in table.header if _letters(name) in ABSENT_IF]
    unknown = [name for name in table.header if name and name not in COLUMNS and name not in flags]
    _refuse_other_meanings(table, unknown)
    entries = map(
        Entry,
        (f"line {row.line}" for row in table.rows),
        _ids(table),
        _frames(table),
        _boxes(table, names),
        _statuses(table, flags),
        map(cache(unguarded), table.column("label")),
        (_video(table, row) for row in table.rows),
    )
    notes = [f"ignoring the columns {', '.join(unknown)}."] if unknown else []
    return Annotations(list(entries), notes, doubt=_doubt(table, unknown))


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name))


def _with_our_names(table: Table) -> Table:
    header = list(table.header)
    for ours, alias in ALIASES.items():
        theirs = [name for name in header if alias.fullmatch(_letters(name))]
        if ours == "video":
            theirs = [name for name in theirs if not _names_images(table, name)]
        if ours in header or not theirs:
            continue
        if len(theirs) > 1 and ours != "label":
            raise table.error(
                table.header_line,
                f"both {theirs[0]} and {theirs[1]} may give the {ours}; name the right one {ours}.",
            )
        header[header.index(theirs[-1])] = ours
    return replace(table, header=tuple(header))


def _names_images(table: Table, column: str) -> bool:
    cells = (table.text(row, column) for row in table.rows[:1])
    return any(PurePath(cell).suffix.lower() in IMAGE_SUFFIXES for cell in cells)


def _refuse_other_meanings(table: Table, unknown: list[str]) -> None:
    for name in unknown:
        if _ROTATION.fullmatch(_letters(name)) and any(v > 0 or v < 0 for v in table.numbers(name)):
            raise table.error(
                table.header_line,
                f"the column {name} turns the boxes; give upright boxes, and remove it.",
            )
    if "frame" in table.header:
        return
    for name in ("time", *unknown):
        if _TELLS_WHEN.fullmatch(_letters(name)) and any(
            c.strip("0.,:") for c in table.column(name)
        ):
            raise table.error(
                table.header_line,
                f"the column {name} seems to say when each box applies; give frame numbers from 0"
                " in a column named frame, or remove it.",
            )


def _doubt(table: Table, unknown: list[str]) -> str:
    """Name a column of rising whole numbers that aren't the rows' own, as frames would be."""
    for name in unknown * ("frame" not in table.header):
        if all(map(str.isdecimal, cells := table.column(name))):
            values = list(map(float, cells))
            rises = len(set(values)) > 1 and all(a <= b for a, b in pairwise(values))
            if rises and values != list(range(len(values))):
                return f"the column {name} may hold frame numbers; name it frame, or remove it."
    return ""


def _ids(table: Table) -> list[str]:
    """pandas saves whole numbers as 7.0 once their column has had a gap."""
    cells = table.column("id")
    names = {cell: unguarded(cell) for cell in set(cells)}
    if all(re.fullmatch(r"([0-9]+([.,]0+)?)?", cell) for cell in names):
        names = {cell: re.split("[.,]", cell)[0] for cell in names}
    return [names[cell] for cell in cells]


def _frames(table: Table) -> list[int | None]:
    frames = table.integers("frame")
    for row, frame in zip(table.rows, frames, strict=True):
        if frame is not None and frame < 0:
            raise table.error(row.line, f"frame is {frame}; frames count from 0.")
    return frames


def _boxes(table: Table, names: tuple[str, ...]) -> list[Box]:
    """A row whose four cells are all empty has a box of NaN."""
    for row, *cells in zip(table.rows, *map(table.column, names), strict=True):
        if any(cells) and not all(cells):
            raise table.error(row.line, f"{names[cells.index('')]} is empty; give a number.")
    rows = zip(*map(table.numbers, names), strict=True)
    if names in BY_SIZE:
        return list(map(Box._make, rows))
    return [Box(left, top, right - left, bottom - top) for left, top, right, bottom in rows]


def _statuses(table: Table, flags: list[str]) -> list[Status]:
    """A `visible` column with fractions is MOTChallenge's share, where 0 is covered, not gone."""
    shares = table.numbers("visible") if all(map(is_number, table.column("visible"))) else []
    if is_share := any(0 < share < 1 for share in shares):
        flags = [name for name in flags if name != "visible"]
    statuses: list[Status] = []
    for index, (row, cell) in enumerate(zip(table.rows, table.column("status"), strict=True)):
        if (status := STATUSES.get(cell.lower())) is None:
            raise table.error(
                row.line, f"status is {cell[:40]!r}; give tracked, interpolated or lost."
            )
        if is_share and not shares[index] and status == "tracked":
            status = "interpolated"
        statuses.append("lost" if flags and _is_absent(table, row, flags) else status)
    return statuses


def _is_absent(table: Table, row: Row, flags: list[str]) -> bool:
    for name in flags:
        if cell := table.text(row, name).lower():
            answer = table.number(row, name) != 0 if is_number(cell) else ANSWERS.get(cell)
            if answer is None:
                raise table.error(row.line, f"{name} is {cell[:40]!r}; give 1 for yes or 0 for no.")
            if answer == ABSENT_IF[_letters(name)]:
                return True
    return False


def _video(table: Table, row: Row) -> str | None:
    if "video" not in table.header:
        return None
    name = PurePath(table.text(row, "video").replace("\\", "/"))
    if not name.parts:
        raise table.error(row.line, "video is empty; name the video on every row.")
    return name.as_posix()
