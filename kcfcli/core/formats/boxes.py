"""Box files in: tables with a header, and OTB or VOT ground truth without one."""

import logging
import math
import os
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.spreadsheet import unguarded
from kcfcli.core.formats.table import Row, Table, read_table
from kcfcli.core.tracking.box import Box, Mark, Status

BY_SIZE = (
    ("x", "y", "w", "h"),
    ("x", "y", "width", "height"),
    ("left", "top", "width", "height"),
)
BY_CORNERS = (
    ("x1", "y1", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("left", "top", "right", "bottom"),
)
COLUMNS = frozenset({"video", "id", "frame", "time", "score", "status"}).union(
    *BY_SIZE, *BY_CORNERS
)
STATUSES: dict[str, Status] = {"lost": "lost", "interpolated": "interpolated"}
NO_BOX = Box(math.nan, math.nan, math.nan, math.nan)

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """A row of a box file. Its box is NaN or empty where the target is hidden."""

    line: int
    video: str | None
    id: str
    frame: int | None
    box: Box
    status: Status

    @property
    def has_box(self) -> bool:
        return _is_finite(self.box) and min(self.box[2:]) > 0

    @property
    def lost(self) -> bool:
        return self.status == "lost"


Track = dict[int, Entry]  # by frame


class BoxFile:
    """The rows of a box file, under the names in its `video` column, or under None."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._entries: dict[str | None, list[Entry]] = {}
        for entry in _named_entries(table) if table.header else _bare_entries(table):
            self._entries.setdefault(entry.video, []).append(entry)
        if not self._entries:
            raise KcfError(f"{table.path} holds no box; give a row of x,y,w,h.")
        self.videos = tuple(name for name in self._entries if name is not None)

    def name_for(self, video: PurePath) -> str | None:
        """Return the longest name in the `video` column that the video's path ends with."""
        parts = PurePath(os.path.abspath(video)).parts  # noqa: PTH100 (a link keeps its name)
        for first in range(len(parts)):
            for last in (parts[-1], PurePath(parts[-1]).stem):
                if name := self._names.get((*parts[first:-1], last)):
                    return name
        return None

    def _required_name(self, video: PurePath | None) -> str | None:
        """As `name_for`, but refuse a file whose rows are all for other videos."""
        if not self.videos:
            return None
        if video is None and len(self.videos) == 1:
            return self.videos[0]
        if video is None or (name := self.name_for(video)) is None:
            raise KcfError(
                f"{self.table.path} has no row for {video or 'this video'}; its video column"
                f" holds names such as {self.videos[0]!r}."
            )
        return name

    def tracks(self) -> dict[str, Track]:
        """Return the rows by id and frame, for a file about one video."""
        if len(self.videos) > 1:
            raise KcfError(f"{self.table.path} is about several videos; give a file for each.")
        tracks: dict[str, Track] = {}
        for frame, entry in self._numbered(None):
            self._add(tracks.setdefault(entry.id or "1", {}), frame, entry)
        return tracks

    def by_frame(self, video: PurePath | None) -> dict[int, list[Box]]:
        """Return each frame's boxes, leaving out targets that are lost or hidden."""
        boxes: dict[int, list[Box]] = {}
        for frame, entry in self._numbered(video):
            if not entry.lost and entry.has_box:
                boxes.setdefault(frame, []).append(entry.box)
        return boxes

    def _numbered(self, video: PurePath | None) -> Iterator[tuple[int, Entry]]:
        """Yield a video's rows with their frames. Without the column, each id's count from 0."""
        counts: Counter[str] = Counter()
        for entry in self._entries[self._required_name(video)]:
            if entry.frame is None and "frame" in self.table.header:
                raise self.table.error(entry.line, "frame is empty; number every row.")
            yield counts[entry.id] if entry.frame is None else entry.frame, entry
            counts[entry.id] += 1

    def _add(self, track: Track, frame: int, entry: Entry) -> None:
        if frame in track:
            target = f"id {entry.id}" if entry.id else "the target"
            raise self.table.error(
                entry.line,
                f"{target} has a box for frame {frame} on line {track[frame].line} too; give each"
                " target its own id, and each correction its own frame.",
            )
        track[frame] = entry

    @cached_property
    def _names(self) -> dict[tuple[str, ...], str]:
        return {PurePath(name).parts: name for name in self.videos}


class MarkFile(BoxFile):
    """The boxes that start and correct tracks. A row with no frame applies at frame `start`.

    Attributes:
        notes: What the user should know of the parts that go unused.
    """

    def __init__(self, table: Table, start: int) -> None:
        super().__init__(table)
        self._start = start
        self.notes: list[str] = []
        if not table.header and len(table.rows) > 1:
            self.notes.append(
                f"{table.path}: only its first row is used, as the starting box. For several"
                " targets, put the header x,y,w,h above them."
            )
            del self._entries[None][1:]
        if ignored := [name for name in table.header if name and name not in COLUMNS]:
            self.notes.append(f"{table.path}: ignoring the columns {', '.join(ignored)}.")
        self._marks = {name: tuple(self._marks_in(rows)) for name, rows in self._entries.items()}

    def marks(self, name: str | None = None) -> tuple[Mark, ...]:
        """Return the marks under a name in the `video` column, or all if there is no column."""
        return self._marks.get(name, ())

    def marks_for(self, video: PurePath | None) -> tuple[Mark, ...]:
        """Return a video's marks, or raise KcfError if it has none."""
        marks = self.marks(self._required_name(video))
        if all(mark.status == "lost" for mark in marks):
            raise KcfError(f"{self.table.path}: every box is marked lost; give one to start from.")
        return marks

    def _marks_in(self, entries: list[Entry]) -> Iterator[Mark]:
        is_one_target = "frame" in self.table.header
        tracks: dict[str, Track] = {}
        for entry in entries:
            if entry.lost and entry.frame is None:
                continue
            if not entry.id and "id" in self.table.header and len(entries) > 1:
                raise self.table.error(entry.line, "id is empty; name the target on every row.")
            id = entry.id or ("1" if is_one_target else str(len(tracks) + 1))
            frame = self._start if entry.frame is None else entry.frame
            self._add(tracks.setdefault(id, {}), frame, entry)
        for id, track in tracks.items():
            boxed = sorted(frame for frame, entry in track.items() if entry.has_box)
            for frame, entry in track.items():
                is_absent = not _is_finite(entry.box) or not any(entry.box[2:])
                if entry.has_box:
                    yield Mark(id, frame, entry.box, entry.status)
                elif not (entry.lost or (is_absent and entry.frame is not None)):
                    try:
                        Box.checked(entry.box)
                    except OptionError as error:
                        raise self.table.error(entry.line, str(error)) from None
                elif boxed:
                    after = bisect(boxed, frame)
                    nearest = min(
                        boxed[max(after - 1, 0) : after + 1], key=lambda n: abs(n - frame)
                    )
                    yield Mark(id, frame, track[nearest].box, "lost")


def read_marks(path: Path, start: int = 0, level: int = logging.INFO) -> MarkFile:
    """Read the boxes to track from, and log at `level` what goes unused."""
    file = MarkFile(read_table(path, COLUMNS), start)
    for note in file.notes:
        log.log(level, "%s", note)
    return file


def marks_at(frame: int, boxes: Iterable[Box]) -> tuple[Mark, ...]:
    """Return boxes as targets 1, 2, ... that all start at one frame."""
    return tuple(Mark(str(id), frame, box) for id, box in enumerate(boxes, 1))


def read_boxes(path: Path) -> BoxFile:
    """Read a file with a box for each frame: a tracker's output, or the truth."""
    return BoxFile(read_table(path, COLUMNS))


def box_columns(table: Table) -> tuple[str, ...] | None:
    """Return the four columns of the header that hold a box, if it has them."""
    return next((names for names in BY_SIZE + BY_CORNERS if set(names) <= set(table.header)), None)


def _named_entries(table: Table) -> Iterator[Entry]:
    names = box_columns(table)
    if names is None:
        raise table.error(
            table.header_line,
            "the header names no box; use x,y,w,h or left,top,width,height or x1,y1,x2,y2.",
        )
    for row in table.rows:
        box = NO_BOX
        if any(table.text(row, name) for name in names):
            x, y, w, h = (table.number(row, name, finite=False) for name in names)
            box = Box(x, y, w, h) if names in BY_SIZE else Box(x, y, w - x, h - y)
        frame = table.integer(row, "frame") if table.text(row, "frame") else None
        if frame is not None and frame < 0:
            raise table.error(row.line, f"frame is {frame}; frames count from 0.")
        id, status = unguarded(table.text(row, "id")), table.text(row, "status")
        yield Entry(
            row.line, _video(table, row), id, frame, box, STATUSES.get(status.lower(), "tracked")
        )


def _video(table: Table, row: Row) -> str | None:
    if "video" not in table.header:
        return None
    name = PurePath(table.text(row, "video").replace("\\", "/"))
    if not name.parts:
        raise table.error(row.line, "video is empty; name the video on every row.")
    return name.as_posix()


def _bare_entries(table: Table) -> Iterator[Entry]:
    for row in table.rows:
        if len(row.cells) not in (4, 8):
            raise table.error(
                row.line,
                f"a row without a header holds x,y,w,h or a polygon's 8 numbers, and this one has"
                f" {len(row.cells)} cells. For other layouts, add a header such as"
                " frame,id,x,y,w,h.",
            )
        values = [table.number(row, column, finite=False) for column in range(len(row.cells))]
        box = Box(*values) if len(values) == 4 else _enclosing(values[::2], values[1::2])
        yield Entry(row.line, None, "", None, box, "tracked")


def _enclosing(xs: list[float], ys: list[float]) -> Box:
    if not _is_finite(xs + ys):
        return NO_BOX
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


def _is_finite(values: Iterable[float]) -> bool:
    return all(map(math.isfinite, values))
