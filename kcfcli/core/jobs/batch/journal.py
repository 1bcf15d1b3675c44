"""What has been done in an output folder, kept so that a run can end at any moment.

Each run appends to a file of its own in `.kcf/`, so shards never wait for one another. A line
is a JSON `Record`, and a video's latest record counts. A line cut short is passed over.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.atomic import direct_write

FOLDER = ".kcf"
VERSION = 1


class Result(NamedTuple):
    """A video's row in the report."""

    status: str
    frames: int | None = None
    trajectories: int | None = None
    seconds: float = 0.0
    message: str = ""

    def with_note(self, note: str) -> "Result":
        """This row, with a sentence added to its message."""
        if note and self.message:
            note = f"{self.message.removesuffix('.')}. {note}"
        return self._replace(message=note or self.message)


class Product(NamedTuple):
    """An output that was finished.

    Attributes:
        recipe: A digest of all that it depends on.
        sizes: The size of each of its files, by suffix.
        result: How the job that made it went.
    """

    recipe: str
    sizes: dict[str, int]
    result: Result


class Record(NamedTuple):
    """The state of a video.

    Attributes:
        source: The video's path.
        stamp: Its size and time of change.
        result: None from the start of a job until its end.
        products: By suffix. None claims a file as this video's without vouching for it.
    """

    source: str
    stamp: tuple[int, int]
    result: Result | None
    products: dict[str, Product | None]


class Journal:
    """The latest record of each video in an output folder, by name."""

    def __init__(self, output: Path) -> None:
        self.folder = output / FOLDER
        self.records: dict[str, Record] = {}
        self._origins: dict[str, tuple[int, str]] = {}  # each record's time and run
        self._offsets: dict[str, int] = {}
        self._run = os.urandom(8).hex()
        self._file: BinaryIO | None = None
        self.refresh()

    def refresh(self) -> None:
        """Read what other runs have added."""
        for run in self._runs(".jsonl") - {self._run}:
            path = self.folder / f"{run}.jsonl"
            with suppress(FileNotFoundError), path.open("rb") as file:
                offset = file.seek(self._offsets.get(run, 0))
                for line in file:
                    if line.endswith(b"\n"):
                        offset += len(line)
                        self._read(line, run)
                self._offsets[run] = offset

    def add(self, name: str, record: Record) -> None:
        """Store a video's state. It is out of this process by the time that this returns."""
        if self._file is None:
            self._file = direct_write(self.folder / f"{self._run}.jsonl")
        # A record must come after the one that it replaces, whichever machine's clock is ahead.
        moment = max(time.time_ns(), self._origins.get(name, (0,))[0] + 1)
        self._file.write(json.dumps([VERSION, name, moment, *record]).encode() + b"\n")
        self._file.flush()
        self.records[name] = record
        self._origins[name] = (moment, self._run)

    @contextmanager
    def writing(self, scope: str) -> Iterator[None]:
        """Allow `add` within the block, and then mark this run as ended.

        A second run of the same `scope` is refused meanwhile, as each would spoil the other's work.
        """
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = (self.folder / f"{scope}.lock").open("ab")
        except OSError as error:
            raise KcfError(
                f"Can't write to {self.folder.parent}: {error.strerror}; name another with -o."
            ) from error
        try:
            with lock:
                if _is_taken(lock):
                    raise KcfError(
                        f"Another kcf batch is at work on these videos in {self.folder.parent};"
                        " wait for it, or split the work with --shard."
                    )
                yield
        finally:
            if self._file is not None:
                with suppress(OSError, KcfError):  # `add` has already failed for the same reason.
                    self._file.close()
                    (self.folder / f"{self._run}.ended").touch()

    def ended_runs(self) -> set[str]:
        return self._runs(".ended")

    def prune(self) -> None:
        """Remove the files of ended runs whose records have all been replaced."""
        ended = self.ended_runs()
        self.refresh()
        for run in ended - {run for _, run in self._origins.values()}:
            for suffix in (".jsonl", ".ended"):
                with suppress(OSError):
                    (self.folder / f"{run}{suffix}").unlink()

    def _runs(self, suffix: str) -> set[str]:
        return {path.stem for path in self.folder.glob(f"*{suffix}")}

    def _read(self, line: bytes, run: str) -> None:
        with suppress(ValueError, TypeError, AttributeError):
            version, *fields = json.loads(line.decode())
            if version > VERSION:
                raise KcfError(f"{self.folder.parent} was written by a later kcf; upgrade kcf.")
            name, moment, source, stamp, result, products = fields
            if (moment, run) > self._origins.get(name, (0, "")):
                made = {
                    suffix: product and Product(product[0], product[1], Result(*product[2]))
                    for suffix, product in products.items()
                }
                self.records[name] = Record(source, tuple(stamp), result and Result(*result), made)
                self._origins[name] = (moment, run)


def _is_taken(lock: BinaryIO) -> bool:
    """Lock a file until it is closed, where that can be done. Return whether another has it."""
    try:
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (ImportError, OSError) as error:
        return isinstance(error, BlockingIOError)
    return False
