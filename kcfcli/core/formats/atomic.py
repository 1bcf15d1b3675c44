"""Output files that appear whole or not at all, and never in place of an input."""

import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from kcfcli.core.errors import KcfError, OptionError

# The name of a file still being written. Only a killed process leaves one behind.
PARTIAL_GLOB = ".kcf-*.part"

_unfinished: set[Path] = set()  # the partial files of this process


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` if the block ends without an error.

    A device or named pipe can't be replaced, so it is written directly.
    """
    with naming_errors(path):
        is_special = path.exists() and not path.is_file()
    if is_special:
        with direct_write(path) as file:
            yield file
        return
    check_writable(path)
    target = Path(os.path.realpath(path))
    partial = partial_path(target.parent)
    _unfinished.add(partial)
    try:
        with _open(partial, "xb", path) as file:
            yield file
        with naming_errors(path):
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
    except BrokenPipeError as error:
        raise KcfError(f"{path} was not written, because a pipe closed early.") from error
    finally:
        _unfinished.remove(partial)
        with suppress(OSError):
            partial.unlink()


def partial_path(folder: Path) -> Path:
    """Return a new hidden name in a folder, for something that is still being written."""
    return folder / PARTIAL_GLOB.replace("*", os.urandom(8).hex())


def direct_write(path: Path) -> BinaryIO:
    """Open `path` itself, for rows that must be kept however the run ends."""
    check_writable(path)
    return _open(path, "wb", path)


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """Write `path` atomically, or standard output for None."""
    if path is not None:
        with atomic_write(path) as file:
            yield file
        return
    if sys.__stdout__ is None:
        raise KcfError("Standard output is closed; name a file with -o.")
    stream = _StandardOutput()
    yield cast(BinaryIO, stream)
    stream.flush()


def check_writable(path: Path) -> None:
    """Refuse a write-protected file, which renaming another over it would not respect."""
    with naming_errors(path):
        if path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise KcfError(f"{path} is write-protected; allow writing to it, or name another file.")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is also an input or another output, under any name."""
    sources = {identity(path) for path in inputs if path is not None and path.is_file()}
    taken = set()
    for output in outputs:
        if output is None or output.is_char_device():
            continue
        if output.exists() and identity(output) in sources:
            raise OptionError(f"{output} is an input too; give the output another name.")
        if os.path.realpath(output) in taken:
            raise OptionError(f"{output} is named for two outputs; give each its own file.")
        taken.add(os.path.realpath(output))
        check_writable(output)


def identity(path: Path | str) -> object:
    """What every name of one file or folder has in common."""
    status = os.stat(path)  # noqa: PTH116 (a batch calls this with many strings)
    # Some network and cloud file systems give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


class _StandardOutput(io.BufferedIOBase):
    """A reader that stops early, as `head` does, ends the run only if no file is being written."""

    def write(self, data: Any) -> int:
        with self._outliving_reader():
            sys.stdout.buffer.write(data)
        return memoryview(data).nbytes

    def flush(self) -> None:
        with self._outliving_reader():
            sys.stdout.buffer.flush()

    def __del__(self) -> None:
        """Standard output outlives this view of it."""

    @staticmethod
    def _outliving_reader() -> AbstractContextManager[None]:
        return suppress(BrokenPipeError) if _unfinished else nullcontext()


class _OutputFile(io.FileIO):
    """A file whose failures, a full disk above all, name the output that the user asked for."""

    shown: Path

    def write(self, data: Any) -> int:
        with naming_errors(self.shown):
            return super().write(data)

    def close(self) -> None:
        with naming_errors(getattr(self, "shown", self.name)):
            super().close()


def _open(path: Path, mode: str, shown: Path) -> BinaryIO:
    with naming_errors(shown):
        file = _OutputFile(path, mode)
    file.shown = shown
    return io.BufferedWriter(file, buffer_size=1 << 16)


@contextmanager
def naming_errors(path: object) -> Iterator[None]:
    """Turn a failure of the system into a message that names the output."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise KcfError(
            f"Can't write {path}: {error.strerror}."
            " Name a file in a folder that exists, is writable and has room."
        ) from error
