"""Box files in, as the marks that start and correct tracks, or as whole tracks."""

from __future__ import annotations

import gc
import logging
import math
import os
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.annotations.entry import Annotations, Entry, is_in_shares
from kcfcli.core.formats.annotations.images import is_titled, linked, placed, video_titles
from kcfcli.core.formats.annotations.reading import from_table, open_boxes
from kcfcli.core.formats.paths import match_paths
from kcfcli.core.formats.table import Table
from kcfcli.core.tracking.box import Box, Mark

if TYPE_CHECKING:
    from kcfcli.core.video.source import Source

BoxSource = Path | Table  # a file or folder, or a Python caller's table
Video: TypeAlias = "Path | Source | None"  # what the boxes are for, if that is known
Track = dict[int, Entry]  # by frame

MAX_PIXEL = 10**6

log = logging.getLogger(__name__)


class BoxFile:
    """The boxes of a file, under the names in its `video` column, or under None.

    Attributes:
        notes: What the user should know of how it was read.
        first_frame: The frame of the first row, for a benchmark with more images than rows.
        has_frames: Whether the file says which frames its boxes are in.
        needs_video: Whether its frames or pixels depend on the video, as a training set's do.
    """

    def __init__(self, source: BoxSource, contents: Table | Annotations) -> None:
        self.path = source.path if isinstance(source, Table) else source
        self._contents = from_table(contents) if isinstance(contents, Table) else contents
        self.notes, self.first_frame = self._contents.notes, self._contents.first_frame
        self._entries: dict[str | None, list[Entry]] = {}
        for entry in self._contents.entries:
            self._entries.setdefault(entry.video, []).append(entry)
        if not self._entries:
            raise KcfError(f"{self.path} holds no box; give a row of x,y,w,h.")
        self.videos = tuple(name for name in self._entries if name is not None)
        self.needs_video = any(entry.image for entry in self._contents.entries)
        self.has_frames = self.needs_video or _has_frames(self._contents.entries)

    def log_notes(self, level: int = logging.INFO) -> None:
        for note in self.notes:
            log.log(level, "%s: %s", self.path, note)

    def names_of(self, videos: Iterable[str]) -> dict[str, str]:
        """Return the longest name in the `video` column for each absolute path that has one."""
        names: dict[str, str] = {}
        for name, paths in match_paths(self.videos, videos).items():
            if len(left := [path for path in paths if path not in names]) > 1:
                cause = f"{name!r} fits both {left[0]} and {left[1]}"
                raise KcfError(f"{self.path}: {cause}; give more of its path.")
            names |= dict.fromkeys(left, name)
        return names

    def is_named_after(self, video: Path) -> bool:
        """Whether some images of a training set carry the video's name."""
        return is_titled(video, self._titles)

    def tracks(self, video: Video = None) -> dict[str, Track]:
        """Return a video's rows by id and frame."""
        if video is None and len(self.videos) > 1:
            raise KcfError(f"{self.path} is about several videos; give a file for each.")
        tracks: dict[str, Track] = {}
        numbers: dict[str, int] = {}  # Without ids, each class is a target.
        for frame, entry in self._numbered(self._with_ids(self._entries_for(video))):
            id = entry.id or str(numbers.setdefault(entry.label, len(numbers) + 1))
            self._add(tracks.setdefault(id, {}), frame, entry)
        return tracks

    def by_frame(self, video: Video) -> dict[int, list[Box]]:
        """Return each frame's boxes, leaving out targets that are lost or hidden."""
        boxes: dict[int, list[Box]] = {}
        for frame, entry in self._numbered(self._entries_for(video)):
            if entry.is_present:
                boxes.setdefault(frame, []).append(entry.box)
        if boxes and all(is_in_shares(box) for found in boxes.values() for box in found):
            raise KcfError(f"{self.path}: every box is under a pixel; give pixels, not shares.")
        return boxes

    def _entries_for(self, video: Video) -> list[Entry]:
        if isinstance(video, Path | None):
            path, size = video, None
        else:
            path, size = Path(video.name) if Path(video.name).exists() else None, video.size
        entries = self._entries[self._required_name(path)]
        if not self.needs_video:
            return entries
        if path and not size:
            from kcfcli.core.video.opening import open_video

            size = open_video(path).size
        return placed(self.path, entries, path, size)

    def _with_ids(self, entries: list[Entry]) -> list[Entry]:
        if not self.needs_video or all(entry.id or entry.frame is None for entry in entries):
            return entries
        log.info("%s has boxes with no id, which are linked by class and nearness.", self.path)
        return linked(entries)

    def _required_name(self, video: Path | None) -> str | None:
        """Return a video's name, and refuse a file whose rows are all for other videos."""
        if not self.videos:
            return None
        if video is None and len(self.videos) == 1:
            return self.videos[0]
        path = os.path.abspath(video or "")  # noqa: PTH100 (a link keeps its name)
        if video is None or (name := self.names_of([path]).get(path)) is None:
            raise KcfError(
                f"{self.path} has no row for {video or 'this video'}; its video column"
                f" holds names such as {self.videos[0]!r}."
            )
        return name

    def _numbered(self, entries: list[Entry]) -> Iterator[tuple[int, Entry]]:
        """Yield rows with their frames. Without the column, each id's count from 0."""
        if self._contents.doubt:
            raise KcfError(f"{self.path}: {self._contents.doubt}")
        counts: Counter[str] = Counter()
        has_frames = _has_frames(entries)
        for entry in entries:
            if entry.box.w < 0 or entry.box.h < 0:
                self._check_absent(entry)
            elif max(entry.box) > MAX_PIXEL or min(entry.box) < -MAX_PIXEL:
                raise self._error(entry, f"the box {entry.box} fits no video; give it in pixels.")
            if entry.frame is not None:
                yield entry.frame, entry
            elif entry.image:
                raise self._error(entry, "the name tells no frame; end it as in frame_000012.")
            elif has_frames:
                raise self._error(entry, "frame is empty; number every row.")
            else:
                yield (self.first_frame or 0) + counts[entry.id], entry
                counts[entry.id] += 1

    def _check_absent(self, entry: Entry) -> None:
        """Some benchmarks write -1,-1,-1,-1 for a hidden target. Other such boxes are faults."""
        if entry.status != "lost" and not self._contents.is_bare and max(entry.box) > 0:
            raise self._error(
                entry, f"the box {entry.box} ends before it begins; check the header."
            )

    def _add(self, track: Track, frame: int, entry: Entry) -> None:
        if frame in track:
            target = f"id {entry.id}" if entry.id else "the target"
            raise self._error(
                entry,
                f"{target} has a box for frame {frame} on {track[frame].where} too; give each"
                " target its own id, and each correction its own frame.",
            )
        track[frame] = entry

    def _error(self, entry: Entry, cause: str) -> KcfError:
        return KcfError(f"{self.path}, {entry.where}: {cause}")

    @cached_property
    def _titles(self) -> set[str]:
        names = {entry.image.name for entry in self._contents.entries if entry.image}
        return set().union(*map(video_titles, names))


class MarkFile(BoxFile):
    """The boxes that start and correct tracks. A row with no frame applies at frame `start`."""

    def __init__(self, source: BoxSource, contents: Table | Annotations, start: int) -> None:
        super().__init__(source, contents)
        self._start = self.first_frame or start
        if self._contents.is_bare:
            self._keep_first_rows()
        plain = {} if self.needs_video else self._entries
        self._marks = {name: self._marks_in(entries) for name, entries in plain.items()}

    def marks(self, name: str | None = None) -> tuple[Mark, ...]:
        """Return the marks under a name in the `video` column, or all if there is no column.

        A file that `needs_video` has marks only through `marks_for`.
        """
        return self._marks.get(name, ())

    def marks_for(self, video: Video) -> tuple[Mark, ...]:
        """Return a video's marks, or raise KcfError if it has none."""
        marks = self._marks_in(self._with_ids(self._entries_for(video)))
        if all(mark.status == "lost" for mark in marks):
            raise KcfError(f"{self.path}: every box is marked lost; give one to start from.")
        return marks

    def _keep_first_rows(self) -> None:
        firsts: dict[str, Entry] = {}
        for entry in self._entries[None]:
            firsts.setdefault(entry.id, entry._replace(status="tracked"))
        if len(firsts) < len(self._entries[None]) and not self.path.is_dir():
            self.notes.append(
                "only its first row is used, as the starting box. For several targets, put the"
                " header x,y,w,h above them."
            )
        self._entries[None] = list(firsts.values())

    def _marks_in(self, entries: list[Entry]) -> tuple[Mark, ...]:
        has_ids, has_frames = any(entry.id for entry in entries), _has_frames(entries)
        tracks: dict[str, Track] = {}
        numbers: dict[object, int] = {}  # Without ids, each class is a target, or else each row.
        for entry in entries:
            if not entry.is_key or (entry.status == "lost" and entry.frame is None):
                continue
            if has_ids and not entry.id:
                raise self._error(entry, "id is empty; name the target on every row.")
            target = entry.label if has_frames else len(tracks)
            id = entry.id or str(numbers.setdefault(target, len(numbers) + 1))
            frame = self._start if entry.frame is None else entry.frame
            self._add(tracks.setdefault(id, {}), frame, entry)
        return tuple(mark for id, track in tracks.items() for mark in self._keyframes(id, track))

    def _keyframes(self, id: str, track: Track) -> Iterator[Mark]:
        """A frame with no box ends the track, and borrows the nearest box to report."""
        label = label_of(track)
        boxed = sorted(frame for frame, entry in track.items() if entry.has_box)
        for frame, entry in track.items():
            if entry.has_box:
                yield Mark(id, frame, entry.box, entry.status, label)
                continue
            is_blank = (
                all(map(math.isnan, entry.box)) or entry.box[2:] == (0, 0) or max(entry.box) < 0
            )
            if entry.status != "lost" and (entry.frame is None or not is_blank):
                try:
                    Box.checked(entry.box)
                except OptionError as error:
                    raise self._error(entry, str(error)) from None
            if boxed:
                after = bisect(boxed, frame)
                nearest = min(boxed[max(after - 1, 0) : after + 1], key=lambda n: abs(n - frame))
                yield Mark(id, frame, track[nearest].box, "lost", label)


def _has_frames(entries: list[Entry]) -> bool:
    return any(entry.frame is not None for entry in entries)


def label_of(track: Track) -> str:
    """Return a target's class: the one that its rows give most often, or ""."""
    labels = Counter(entry.label for entry in track.values() if entry.label)
    return max(labels, key=labels.__getitem__, default="")


@contextmanager
def _no_collection() -> Iterator[None]:
    """Rows hold no cycles, and searching them for some is a third of the time of a large file."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_no_collection()
def read_marks(source: BoxSource, start: int = 0, level: int = logging.INFO) -> MarkFile:
    """Read the boxes to track from, and log at `level` what goes unused."""
    file = MarkFile(source, open_boxes(source), start)
    file.log_notes(level)
    return file


def marks_at(frame: int, boxes: Iterable[Box]) -> tuple[Mark, ...]:
    """Return boxes as targets 1, 2, ... that all start at one frame."""
    return tuple(Mark(str(id), frame, box) for id, box in enumerate(boxes, 1))


@_no_collection()
def read_boxes(source: BoxSource) -> BoxFile:
    """Read a file with a box for each frame: a tracker's output, or the truth."""
    file = BoxFile(source, open_boxes(source))
    file.log_notes()
    return file
