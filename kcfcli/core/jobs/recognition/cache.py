"""Extracted rows kept on disk, with their descriptors in float16."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import numpy as np

from kcfcli.core.formats.npy import NpyWriter, read_npy
from kcfcli.core.jobs.batch.discovery import Video, stamp
from kcfcli.core.jobs.recognition.clips import Clip, Receive
from kcfcli.core.jobs.recognition.recipe import Recipe
from kcfcli.core.jobs.video_job import Outcome
from kcfcli.core.trajectories.settings import HEADER

BLOCK_VALUES = 500_000
ROWS_SUFFIX = ".rows.npy"

Extract = Callable[[Receive], Outcome]


@dataclass(frozen=True)
class Entry:
    """A clip's file in the cache, the file to write first, and the bytes that it may take."""

    rows: Path
    partial: Path
    row_length: int
    room: int

    def read(self, extract: Extract, receive: Receive) -> Outcome:
        """Hand over the rows from the cache, or from `extract` while storing them.

        They are rounded alike either way, so no result depends on what the cache holds.
        """
        if outcome := _stored_outcome(self.rows):
            for records in read_npy(self.rows, BLOCK_VALUES // self.row_length):
                receive(_unpack(records))
            return outcome
        with closing(_Spool(self.partial, self.row_length, self.room)) as spool:

            def store(rows: np.ndarray) -> None:
                records = _pack(rows)
                spool.write(records)
                receive(_unpack(records))

            outcome = extract(store)
            spool.keep(self.rows, outcome)
        return outcome


class Cache:
    """A folder of entries within a size: by default, half the space that it could use.

    Attributes:
        scratch: A folder on the same disk, which the caller removes with any unfinished entries.
    """

    def __init__(self, folder: Path, scratch: Path, recipe: Recipe, limit: int | None) -> None:
        self._folder, self.scratch, self._recipe = folder, scratch, recipe
        self._sizes = {path: path.stat().st_size for path in folder.glob(f"*{ROWS_SUFFIX}")}
        self._used = sum(self._sizes.values())
        self._limit = (shutil.disk_usage(folder).free + self._used) // 2 if limit is None else limit
        self._common = [version("kcfcli"), asdict(recipe)]

    @property
    def row_capacity(self) -> int:
        """The rows that the cache can hold in all."""
        return self._limit // _record(self._recipe.trajectories.row_length).itemsize

    def entry(self, clip: Clip, share: float) -> Entry:
        """The clip's entry, which may take `share` of the room left."""
        people = clip.video.people_file
        sources = [clip.video, Video("", people)] if people else [clip.video]
        identity = [
            *self._common,
            *((Path(s.path).resolve().as_posix(), stamp(s)) for s in sources),
        ]
        name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32] + ROWS_SUFFIX
        partial = self.scratch / os.urandom(8).hex()
        room = int(max(self._limit - self._used, 0) * share)
        return Entry(self._folder / name, partial, self._recipe.trajectories.row_length, room)

    def account(self, entry: Entry) -> bool:
        """Count an entry that has been read towards the size, and say whether it is stored."""
        size = entry.rows.stat().st_size if entry.rows.exists() else 0
        self._used += size - self._sizes.get(entry.rows, 0)
        self._sizes[entry.rows] = size
        return size > 0


class _Spool:
    """An entry being written. Out of room or disk, it is dropped and the clip goes on."""

    def __init__(self, path: Path, row_length: int, room: int) -> None:
        self._path, self._room = path, room
        self._file: BinaryIO | None = None
        if room:
            with suppress(OSError):
                self._file = path.open("wb")
                self._table = NpyWriter(self._file, 1, _record(row_length))

    def write(self, records: np.ndarray) -> None:
        self._room -= records.nbytes
        with suppress(OSError):
            if self._file and self._room >= 0:
                self._table.write(records)
                return
        self.close()

    def keep(self, rows: Path, outcome: Outcome) -> None:
        """Move the rows into place. The outcome, written last, vouches for their size."""
        if self._file:
            with suppress(OSError):
                self._table.finish()
                self._file.close()
                self._path.replace(rows)
                _outcome_file(rows).write_text(json.dumps([rows.stat().st_size, *outcome]))

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
            self._file = None
            self._path.unlink(missing_ok=True)


def _outcome_file(rows: Path) -> Path:
    return rows.with_suffix(".json")


def _stored_outcome(rows: Path) -> Outcome | None:
    with suppress(OSError, ValueError, TypeError):
        size, *fields = json.loads(_outcome_file(rows).read_bytes())
        if rows.stat().st_size == size:
            return Outcome(*fields)
    return None


def _record(row_length: int) -> np.dtype:
    # float16 would round frame numbers past 2048.
    header = len(HEADER)
    return np.dtype([("header", "<f4", (header,)), ("descriptors", "<f2", (row_length - header,))])


def _pack(rows: np.ndarray) -> np.ndarray:
    records = np.empty((len(rows), 1), _record(rows.shape[1]))
    records["header"][:, 0], records["descriptors"][:, 0] = np.hsplit(rows, [len(HEADER)])
    return records


def _unpack(records: np.ndarray) -> np.ndarray:
    return np.hstack([records["header"][:, 0], records["descriptors"][:, 0]], dtype=np.float32)
