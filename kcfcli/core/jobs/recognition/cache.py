"""Extracted rows kept on disk, with their descriptors in float16."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.atomic import atomic_write
from kcfcli.core.formats.npy import NpyWriter, read_npy
from kcfcli.core.jobs.batch.discovery import Video, stamp
from kcfcli.core.jobs.recognition.clips import Clip, Receive
from kcfcli.core.jobs.recognition.recipe import Recipe
from kcfcli.core.jobs.video_job import Outcome
from kcfcli.core.trajectories.settings import HEADER

BLOCK_VALUES = 500_000
ROWS_SUFFIX, OUTCOME_SUFFIX = ".rows.npy", ".outcome.json"

Extract = Callable[[Receive], Outcome]


@dataclass(frozen=True)
class Entry:
    """A clip's place in the cache, and the bytes that it may take there."""

    stem: Path
    row_length: int
    room: int

    @property
    def rows(self) -> Path:
        return self.stem.with_suffix(ROWS_SUFFIX)

    def read(self, extract: Extract, receive: Receive) -> Outcome:
        """Hand over the rows from the cache, or from `extract` while storing them.

        They are rounded alike either way, so no result depends on what the cache holds.
        """
        outcome_file = self.stem.with_suffix(OUTCOME_SUFFIX)
        if outcome := self._stored_outcome(outcome_file):
            for records in read_npy(self.rows, BLOCK_VALUES // self.row_length):
                receive(_unpack(records))
            return outcome
        with _Spool(self) as spool:

            def store(rows: np.ndarray) -> None:
                records = _pack(rows)
                spool.write(records)
                receive(_unpack(records))

            outcome = extract(store)
        if spool.is_open:
            with suppress(KcfError), atomic_write(outcome_file) as stream:
                stream.write(json.dumps([self.rows.stat().st_size, *outcome]).encode())
        return outcome

    def _stored_outcome(self, outcome_file: Path) -> Outcome | None:
        with suppress(OSError, ValueError, TypeError):
            size, *fields = json.loads(outcome_file.read_bytes())
            if self.rows.stat().st_size == size:
                return Outcome(*fields)
        return None


class Cache:
    """A folder of entries within a size: by default, half the space that it could use."""

    def __init__(self, folder: Path, recipe: Recipe, limit: int | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._recipe = folder, recipe
        self._sizes = {path: path.stat().st_size for path in folder.glob(f"*{ROWS_SUFFIX}")}
        self._used = sum(self._sizes.values())
        self._limit = (shutil.disk_usage(folder).free + self._used) // 2 if limit is None else limit
        self._common = [version("kcfcli"), asdict(recipe)]

    def entry(self, clip: Clip, share: float) -> Entry:
        """The clip's entry, which may take `share` of the room left."""
        people = clip.video.people_file
        sources = [clip.video, Video("", people)] if people else [clip.video]
        identity = [
            *self._common,
            *((Path(s.path).resolve().as_posix(), stamp(s)) for s in sources),
        ]
        key = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
        room = int(max(self._limit - self._used, 0) * share)
        return Entry(self.folder / key, self._recipe.trajectories.row_length, room)

    def account(self, entry: Entry) -> bool:
        """Count an entry that has been read towards the size, and say whether it is stored."""
        size = entry.rows.stat().st_size if entry.rows.exists() else 0
        self._used += size - self._sizes.get(entry.rows, 0)
        self._sizes[entry.rows] = size
        return size > 0


class _Spool:
    """An entry being written. Out of room or disk, it is dropped and the clip goes on."""

    def __init__(self, entry: Entry) -> None:
        self._entry, self._room = entry, entry.room
        self._files = ExitStack()
        self.is_open = False

    def __enter__(self) -> "_Spool":
        if self._room:
            with suppress(KcfError):
                stream = self._files.enter_context(atomic_write(self._entry.rows))
                self._table = NpyWriter(stream, 1, _record(self._entry.row_length))
                self.is_open = True
        return self

    def write(self, records: np.ndarray) -> None:
        self._room -= records.nbytes
        if self._room < 0:
            self._drop()
        if self.is_open:
            try:
                self._table.write(records)
            except KcfError:
                self._drop()

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if error_type is None and self.is_open:
            with suppress(KcfError):
                self._table.finish()
                self._files.close()
                return
        self._drop()

    def _drop(self) -> None:
        self.is_open = False
        with suppress(KcfError), self._files:
            raise KcfError  # makes the atomic write remove its partial file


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
