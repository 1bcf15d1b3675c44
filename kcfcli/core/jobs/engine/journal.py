"""What has been done in an output folder, kept so that a run can end at any moment.

Each run has files of its own in `.kcf/`, so shards never wait for one another.

- RUN.claims lists the outputs that it is going to make, and is on the disk before any of them.
  It keeps other runs off those videos, and tells what may have been replaced without a record.
- RUN.lock is locked for as long as the run lives, and is removed when it ends.
- RUN.jsonl gets a line for each `Record`. A video's latest counts; a cut line is passed over.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.atomic import atomic_write, direct_write
from kcfcli.core.jobs.engine.fingerprint import Fingerprint, stamp
from kcfcli.core.jobs.engine.task import Outcome

FOLDER = ".kcf"
VERSION = 2


class Product(NamedTuple):
    """A finished output: its fingerprint, its files' sizes by suffix, and how its job went.

    Attributes:
        flags: For a feature file, its `Recipe.flags`. Release 0.1.0 kept none.
    """

    fingerprint: Fingerprint
    sizes: dict[str, int]
    outcome: Outcome
    flags: str | None = None


class Record(NamedTuple):
    """The state of a video.

    Attributes:
        source: The video's path.
        outcome: Its row in the report, if it has one.
        products: By suffix. None stands for a file that a run of ours wrote and can't vouch for.
    """

    source: str
    outcome: Outcome | None
    products: dict[str, Product | None]


NO_RECORD = Record("", None, {})


class Journal:
    """The latest record of each video in an output folder, by name."""

    def __init__(self, output: Path) -> None:
        self.folder = output / FOLDER
        self.records: dict[str, Record] = {}
        self._origins: dict[str, tuple[int, str, bool]] = {}  # time, run and `is_final`
        self._offsets: dict[str, int] = {}
        self._run = os.urandom(8).hex()
        self._file: BinaryIO | None = None
        self._claimed_at = 0
        self.refresh()
        for run in self._runs(".claims"):
            self._doubt_claims(run)

    def refresh(self) -> None:
        """Read what other runs have added."""
        for run in self._runs(".jsonl") - {self._run}:
            with suppress(FileNotFoundError), self._path(run, ".jsonl").open("rb") as file:
                offset = file.seek(self._offsets.get(run, 0))
                for line in file:
                    if line.endswith(b"\n"):
                        offset += len(line)
                        self._read(line, run)
                self._offsets[run] = offset

    @contextmanager
    def claiming(self, claims: dict[str, list[str]]) -> Iterator[None]:
        """Allow `add` within the block for these videos, which have the outputs to be made.

        It is refused if another run is at work on one, or has been since this journal was read.
        """
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._path(self._run, ".lock").touch()
        except OSError as error:
            raise KcfError(
                f"Can't write to {self.folder.parent}: {error.strerror}; name another --output."
            ) from error
        try:
            with _locked(self._path(self._run, ".lock")):
                with _locked(self.folder / "lock"):
                    self._claim(claims)
                yield
        finally:
            if self._file is not None:
                with suppress(OSError, KcfError):  # `add` has already failed for the same reason.
                    self._file.close()
            self._remove(self._run, ".lock")

    def add(self, name: str, record: Record, *, is_final: bool = True) -> None:
        """Store a video's state. It is out of this process by the time that this returns.

        Args:
            is_final: Whether this run will write no more of the video's outputs.
        """
        if self._file is None:
            self._file = direct_write(self._path(self._run, ".jsonl"))
        # A record must come after the one that it replaces, whichever machine's clock is ahead.
        moment = max(time.time_ns(), self._origins.get(name, (0,))[0] + 1)
        self._file.write(json.dumps([VERSION, name, moment, *record, is_final]).encode() + b"\n")
        self._file.flush()
        self.records[name] = record
        self._origins[name] = (moment, self._run, is_final)

    def doubt(self, name: str, outputs: list[str], since: int | None = None) -> Record:
        """A video's record, no longer vouching for the outputs written since their claim."""
        record, stem = self.records.get(name, NO_RECORD), f"{self.folder.parent}/{name}"
        for output in outputs:
            made = record.products.get(output)
            stamps = [stamp(stem + suffix) for suffix in (made.sizes if made else [output])]
            if any(each[1] >= (since or self._claimed_at) for each in stamps if each):
                record = Record(record.source, None, record.products | {output: None})
        return record

    def ended_runs(self) -> set[str]:
        return self._runs(".jsonl") - self._runs(".lock")

    def prune(self) -> None:
        """Remove the files of ended runs whose records have all been replaced."""
        ended = self.ended_runs() - self._runs(".claims")
        self.refresh()
        for run in ended - {run for _, run, _ in self._origins.values()}:
            self._remove(run, ".jsonl", ".ended")

    def _claim(self, claims: dict[str, list[str]]) -> None:
        planned = {name: self.records.get(name, NO_RECORD).products for name in claims}
        self.refresh()
        busy: set[str] = set()
        dead = []
        for run in self._runs(".claims"):
            with _locked(self._path(run, ".lock"), wait=False) as is_free:
                if is_free:
                    dead.append(run)
                else:
                    busy.update(name.casefold() for name in self._claims(run)[0])
        for name, products in planned.items():
            if name.casefold() in busy or self.records.get(name, NO_RECORD).products != products:
                raise KcfError(
                    f"Another kcf batch is at work on {name} in {self.folder.parent}; wait for it,"
                    " or split the work with --shard."
                )
        for run in dead:
            for name in self._doubt_claims(run):
                self.add(name, self.records[name], is_final=False)
            for path in (self._path(run, ".jsonl"), self._path(self._run, ".jsonl")):
                _sync(path)  # The claims may go only once the records can't be lost.
            self._remove(run, ".claims", ".lock")
        if claims:
            with atomic_write(path := self._path(self._run, ".claims")) as file:
                file.write(json.dumps(claims).encode())
            _sync(path)
            self._claimed_at = stamp(str(path))[1]  # by the clock that dates the outputs

    def _doubt_claims(self, run: str) -> list[str]:
        """Doubt what a run claimed and has no record of. Return the videos that it touched."""
        claims, since = self._claims(run)
        unfinished = (name for name in claims if self._origins.get(name, ())[1:] != (run, True))
        records = {name: self.doubt(name, claims[name], since) for name in unfinished}
        touched = {name: each for name, each in records.items() if None in each.products.values()}
        self.records |= touched
        return list(touched)

    def _claims(self, run: str) -> tuple[dict[str, list[str]], int]:
        with suppress(OSError, ValueError), self._path(run, ".claims").open("rb") as file:
            return json.load(file), os.fstat(file.fileno()).st_mtime_ns
        return {}, 0

    def _path(self, run: str, suffix: str) -> Path:
        return self.folder / (run + suffix)

    def _remove(self, run: str, *suffixes: str) -> None:
        for suffix in suffixes:
            with suppress(OSError):
                self._path(run, suffix).unlink()

    def _runs(self, suffix: str) -> set[str]:
        return {path.stem for path in self.folder.glob(f"*{suffix}")}

    def _read(self, line: bytes, run: str) -> None:
        with suppress(ValueError, TypeError, AttributeError):
            version, *fields = json.loads(line.decode())
            if version > VERSION:
                raise KcfError(f"{self.folder.parent} was written by a later kcf; upgrade kcf.")
            fields = fields if version > 1 else _upgraded(*fields)
            name, moment, source, row, products, is_final = fields
            if (moment, run) > self._origins.get(name, (0, "")):
                made = {suffix: each and _product(*each) for suffix, each in products.items()}
                self.records[name] = Record(source, row and Outcome(*row), made)
                self._origins[name] = (moment, run, is_final)


def _product(fingerprint: Any, sizes: Any, outcome: Any, flags: str | None = None) -> Product:
    return Product(Fingerprint(*fingerprint), sizes, Outcome(*outcome), flags)


def _sync(path: Path) -> None:
    with suppress(OSError), path.open("rb+") as file:
        os.fsync(file.fileno())


def _upgraded(name: str, moment: int, source: str, video: Any, row: Any, products: Any) -> Any:
    """A line of format version 1, which had one stamp for all outputs, and seconds first."""

    def outcome(row: list[Any]) -> list[Any]:
        return row and [*row[:3], row[4], row[3]]

    made = {
        suffix: each and [[each[0], {"video": video}], each[1], outcome(each[2])]
        for suffix, each in products.items()
    }
    return name, moment, source, outcome(row), made, True


@contextmanager
def _locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Lock a file for the block, where the file system can. Give False if another has it."""
    from filelock import FileLock, Timeout

    # A lock that is only a marker file would outlast a killed run, and bar its resumption.
    lock, is_free = FileLock(path, fallback_to_soft=False), True
    try:
        lock.acquire(blocking=wait)
    except OSError as error:
        is_free = not isinstance(error, Timeout)
    try:
        yield is_free
    finally:
        lock.release()
