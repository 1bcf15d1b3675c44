"""Feature rows out, in a stream: text, gzipped text, CSV or .npy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from kcfcli.core.errors import OptionError
from kcfcli.core.formats.atomic import open_output
from kcfcli.core.formats.features.kinds import output_format
from kcfcli.core.formats.features.printer import print_rows
from kcfcli.core.formats.npy import NpyWriter
from kcfcli.core.trajectories.settings import HEADER, TrajectorySettings

WriteRows = Callable[[np.ndarray], None]

BLOCK_VALUES = 50_000  # printed at a time, so that the text stays in the cache
HELD_BYTES = 16  # more than a value takes
GZIP_LEVEL = 2  # of ISA-L: smaller output than zlib's level 1, at over three times its speed


@contextmanager
def open_features(
    path: Path | None, settings: TrajectorySettings, kind: str | None = None
) -> Iterator[WriteRows]:
    """Give a function that writes (n, row_length) rows to `path`, or standard output for None.

    The format is `kind`, or else follows the name. The file appears whole or not at all.
    """
    kind = kind or ("txt" if path is None else output_format(path))
    with open_output(path) as stream, feature_writer(stream, settings, kind) as write:
        yield write


@contextmanager
def feature_writer(
    stream: BinaryIO, settings: TrajectorySettings, kind: str = "txt", title: bytes = b""
) -> Iterator[WriteRows]:
    """As `open_features`, on a stream that stays open. `title` is a line to put before text."""
    if kind == "npy":
        if not stream.seekable():
            raise OptionError("A .npy file can't go down a pipe; name a file, or write text.")
        table = NpyWriter(stream, settings.row_length)
        yield table.write
        table.finish()
    elif kind == "txt.gz":
        from isal.igzip import IGzipFile

        with (
            IGzipFile("", "wb", GZIP_LEVEL, stream, mtime=0) as compressed,
            _ending_whole(compressed.write, title) as send,
        ):
            yield _line_writer(send, settings, b"\t", trailing=True)
    elif kind == "csv":
        with _ending_whole(stream.write, ",".join(column_names(settings)).encode() + b"\n") as send:
            yield _line_writer(send, settings, b",", trailing=False)
    else:
        with _ending_whole(stream.write, title) as send:
            yield _line_writer(send, settings, b"\t", trailing=True)


def column_names(settings: TrajectorySettings) -> list[str]:
    """frameNum to t_pos, then Trajectory_0, Trajectory_1 and so on to the last of MBHy."""
    return [*HEADER] + [
        f"{name}_{index}"
        for name, columns in settings.columns.items()
        for index in range(columns.stop - columns.start)
    ]


def warm_up() -> None:
    """Fill the compile cache."""
    print_rows(np.zeros((1, 2), np.float32), 1, b"\t", trailing=True)


@contextmanager
def _ending_whole(
    write: Callable[[bytes], object], title: bytes
) -> Iterator[Callable[[memoryview], None]]:
    """Keep back the last value of the text so far, until more comes or the block ends well.

    So what has been sent ends in a cut line however the writer dies, and can't pass for whole.
    """
    held = title[-1:]
    write(title[:-1])

    def send(lines: memoryview) -> None:
        nonlocal held
        write(b"".join((held, lines[:-HELD_BYTES])))
        held = bytes(lines[-HELD_BYTES:])

    yield send
    write(held)


def _line_writer(
    send: Callable[[memoryview], object],
    settings: TrajectorySettings,
    separator: bytes,
    *,
    trailing: bool,
) -> WriteRows:
    histograms = settings.columns["HOG"].start
    block = max(1, BLOCK_VALUES // settings.row_length)

    def write(rows: np.ndarray) -> None:
        for start in range(0, len(rows), block):
            send(print_rows(rows[start : start + block], histograms, separator, trailing))

    return write
