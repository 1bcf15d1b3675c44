"""Extracted rows kept on disk, with their descriptors in float16.

An entry is a .npy file, and a .json file that is written last and vouches for it: the size, the
outcome's first four fields, and a checksum, which format version 1 lacked.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32

from kcfcli.core.formats.halves import LARGEST, narrow, widen
from kcfcli.core.formats.npy import NpyWriter
from kcfcli.core.jobs.engine import format1
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.fingerprint import Fingerprint, Stamp, digest, stamp, stamps_of
from kcfcli.core.jobs.engine.names import ROWS
from kcfcli.core.jobs.engine.task import Outcome, Task
from kcfcli.core.jobs.outputs import Receive
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.trajectories.settings import HEADER
from kcfcli.core.video.misread import was_misread

BLOCK_BYTES = 1 << 20


class Cache:
    """A folder of entries within a size: by default, half the space that it could use.

    Attributes:
        scratch: A folder on the same disk, which the caller removes with any unfinished entries.
        room: The bytes left, which the caller lowers as entries are stored.
    """

    def __init__(self, folder: Path, scratch: Path, recipe: Recipe, limit: int | None) -> None:
        self._folder, self.scratch, self._recipe = folder, scratch, recipe
        self._digest = recipe.digest()
        # float16 would round frame numbers past 2048.
        header, values = (len(HEADER),), (recipe.trajectories.row_length - len(HEADER),)
        self._row = np.dtype([("header", "<f4", header), ("descriptors", "<f2", values)])
        used = sum(sum(stamp(str(path))[:1]) for path in folder.glob(f"*{ROWS}"))
        self._limit = (shutil.disk_usage(folder).free + used) // 2 if limit is None else limit
        self.room = self._limit - used

    @property
    def row_capacity(self) -> int:
        """The rows that the cache can hold in all."""
        return self._limit // self._row.itemsize

    def task(self, number: int, clip: Clip, share: float) -> Task:
        """The task of reading a clip. Its entry may take `share` of the room left."""
        stamps = stamps_of(clip)
        read = {name: stamps[name] for name in ("video", "people")}
        if clip.frames is not None:
            read["video"] = _stamp_of_frames(clip.frames)
        outputs = {ROWS: Fingerprint(self._digest, read)} if clip.kind == "video" else {}
        return Task(number, clip, sum(read["video"][:1]), outputs, int(max(self.room, 0) * share))

    def read(self, task: Task, extract: Callable[[Receive], Outcome], receive: Receive) -> Outcome:
        """Hand over the rows from the cache, or from `extract` while storing them.

        They are rounded alike either way, so no result depends on what the cache holds. The
        outcome's value is the bytes that the cache has gained, or None if it lacks the clip.
        """
        source = os.path.realpath(task.clip.path) if task.clip.frames is None else ""
        fingerprint = task.outputs[ROWS]
        path = self._folder / (digest((source, *fingerprint), 16) + ROWS)
        earlier = format1.cache_digest(task.clip, fingerprint.stamps, **vars(self._recipe))
        for entry in (path, self._folder / (earlier + ROWS)):
            outcome, fps = self._vouched_outcome(entry), self._recipe.sampling.fps
            if outcome and (entry == path or not was_misread(task.clip.path, fps)):
                for records in self._records(entry, outcome.trajectories or 0):
                    receive(_unpack(records))
                return outcome._replace(value=0)
        return self._store(path, task.room or 0, extract, receive)

    def _vouched_outcome(self, path: Path) -> Outcome | None:
        """How an entry's extraction ended, if the entry is there and whole."""
        with suppress(OSError, ValueError, TypeError):
            size, status, frames, count, message, *expected = json.loads(
                path.with_suffix(".json").read_bytes()
            )
            checksum = 0
            for records in self._records(path, count):
                checksum = crc32(records, checksum)
                if not (expected or _is_plausible(_unpack(records))):
                    return None
            if path.stat().st_size == size and expected in ([], [checksum]):
                return Outcome(status, frames, count, message)
        return None

    def _records(self, path: Path, count: int) -> Iterator[np.ndarray]:
        """The last `count` rows are all of them, so the header needn't be parsed."""
        size = self._row.itemsize
        with path.open("rb") as file:
            file.seek(-count * size, os.SEEK_END)
            while block := file.read(BLOCK_BYTES // size * size):
                yield np.frombuffer(block, self._row)

    def _store(
        self, path: Path, room: int, extract: Callable[[Receive], Outcome], receive: Receive
    ) -> Outcome:
        """Out of room or disk, the entry is dropped and the clip goes on."""
        draft, checksum = self.scratch / os.urandom(8).hex(), 0
        table: NpyWriter | None = None

        def keep(rows: np.ndarray) -> None:
            nonlocal table, checksum
            records = np.empty(len(rows), self._row)
            records["header"] = rows[:, : len(HEADER)]
            narrow(np.ascontiguousarray(rows), _as_halves(records), rows.shape[1] - len(HEADER))
            writer, table = table, None
            if writer and (writer.count + len(rows)) * self._row.itemsize <= room:
                with suppress(OSError):
                    writer.write(records)
                    table, checksum = writer, crc32(records, checksum)
            receive(_unpack(records))

        with ExitStack() as stack:
            if room:
                with suppress(OSError):
                    file = draft.open("wb", buffering=0)
                    stack.callback(draft.unlink, missing_ok=True)
                    table = NpyWriter(stack.enter_context(file), 1, self._row)
            outcome = extract(keep)
            if table:
                with suppress(OSError):
                    size = file.tell()
                    table.finish()
                    file.close()
                    draft.replace(path)
                    draft.write_text(json.dumps([size, *outcome[:4], checksum]))
                    draft.replace(path.with_suffix(".json"))
                    return outcome._replace(value=size)
        return outcome


def _stamp_of_frames(frames: Iterable[np.ndarray]) -> Stamp:
    """Their bytes, and a digest in the place of a file's time."""
    content, size = hashlib.sha256(), 0
    for frame in frames:
        content.update(repr(frame.shape).encode())
        content.update(np.ascontiguousarray(frame).data)
        size += frame.nbytes
    return [size, int.from_bytes(content.digest())]


def _is_plausible(rows: np.ndarray) -> bool:
    """A crash leaves zeros, and a row's scale is never that."""
    is_finite = (abs(rows[:, len(HEADER) :]) <= LARGEST).all()  # as float16
    return bool(
        np.isfinite(rows).all() and is_finite and (rows[:, HEADER.index("scale")] > 0).all()
    )


def _unpack(records: np.ndarray) -> np.ndarray:
    count = records["descriptors"].shape[1]
    rows = np.empty((len(records), len(HEADER) + count), np.float32)
    rows[:, : len(HEADER)] = records["header"]
    widen(_as_halves(records), rows, count)
    return rows


def _as_halves(records: np.ndarray) -> np.ndarray:
    return records.view(np.uint16).reshape(len(records), records.itemsize // 2)
