"""Feature rows in, in a stream: any file of ours or of DenseTrackStab's, or standard input."""

import codecs
import os
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip, igzip_lib

from kcfcli.core.errors import KcfError, unreadable
from kcfcli.core.formats.features import parser
from kcfcli.core.formats.features.kinds import INCOMPLETE, feature_format
from kcfcli.core.formats.npy import open_npy, read_npy
from kcfcli.core.trajectories.settings import HEADER, MAX_ROW_LENGTH, TrajectorySettings

BLOCK_VALUES = 250_000
READ_BYTES = 1 << 19
MAX_LINE_BYTES = 32 * MAX_ROW_LENGTH
GZIP_FAULTS: tuple[Any, ...] = (EOFError, igzip.BadGzipFile, igzip_lib.IsalError)

Blocks = Iterator[np.ndarray]


def read_clips(path: Path | None, row_length: int) -> Iterator[tuple[str | None, Blocks]]:
    """The clips at `path`, or on standard input for None: each one's name and its rows.

    A line `# name` starts a clip. Without any, there is one clip, named None. Rows come as float32
    blocks of shape (n, row_length), and must be used before the next clip is asked for.
    """
    items = _read_table(path, row_length) if _is_table(path) else _read_text(path, row_length)
    found = False
    for (_, name), group in groupby(_with_clip(items), key=lambda pair: pair[0]):
        found = True
        yield name, (item for _, item in group if isinstance(item, np.ndarray))
    if not found:
        yield None, iter(())


def starts_as_features(path: Path) -> bool:
    """Whether a file opens with a row of features, and so is no video, box file or label file."""
    least = TrajectorySettings(length=1, cells=1, time_cells=1).row_length
    try:
        if _is_table(path):
            return open_npy(path).ndim == 2 and open_npy(path).shape[1] >= least
        with _open_text(path) as stream:
            start = stream.read(1 << 12)
    except (KcfError, OSError, *GZIP_FAULTS):
        return False
    return re.match(rb"(#.*\n)*([-\w.+]+[\t, ]){%d}" % (least - 1), start) is not None


def _is_table(path: Path | None) -> bool:
    return path is not None and feature_format(path) == "npy"


def _with_clip(
    items: Iterator[str | np.ndarray],
) -> Iterator[tuple[tuple[int, str | None], str | np.ndarray]]:
    clip: tuple[int, str | None] = (0, None)  # numbered, as a name may come twice
    for item in items:
        if isinstance(item, str):
            clip = (clip[0] + 1, item)
        yield clip, item


def _wrong_length(place: str, found: int, row_length: int) -> KcfError:
    return KcfError(
        f"{place}: {found} values where {row_length} are expected. Fit or train with the -L, -s and"
        " -t that made the features, or extract anew."
    )


def _incomplete(shown: str) -> KcfError:
    return KcfError(
        f"{shown} is incomplete: the kcf that wrote it failed or was stopped. Extract the features"
        " again."
    )


def _read_table(path: Any, row_length: int) -> Blocks:
    table = open_npy(path)
    if table.ndim != 2 or table.dtype.kind != "f":
        raise KcfError(f"{path} holds {table.dtype} of shape {table.shape}, not rows of features.")
    if table.shape[1] != row_length:
        raise _wrong_length(f"{path}, each row", table.shape[1], row_length)
    for rows in read_npy(path, BLOCK_VALUES // row_length):
        if not (rows.min() > -parser.LARGEST and rows.max() < parser.LARGEST):
            raise KcfError(f"{path} holds NaN or huge values; extract its features again.")
        yield rows.astype(np.float32, copy=False)


def _read_text(path: Path | None, row_length: int) -> Iterator[str | np.ndarray]:
    """Blocks of rows, and the names between them."""
    shown = "standard input" if path is None else str(path)
    separator, line = b"\t", 1
    for text, end, is_cut in _whole_lines(path, shown):
        at = 0
        if line == 1:
            at = len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8)
            if text[at:end].lower().startswith(f"{HEADER[0].lower()},".encode()):
                separator, line, at = b",", 2, text.index(b"\n") + 1
        while at < end:
            rows = np.empty((BLOCK_VALUES // row_length, row_length), np.float32)
            why, at, filled, lines, count = parser.parse_lines(
                np.frombuffer(text, np.uint8), at, end, separator[0], rows
            )
            line += lines
            place = f"{shown}, line {line - (why == parser.PAUSED)}"
            is_fault = is_cut or why in (parser.WRONG_COUNT, parser.NOT_A_NUMBER)
            if is_fault and INCOMPLETE in text[:end]:
                raise _incomplete(shown)
            if is_cut and (why != parser.PAUSED or not text[: end - 1].endswith((b"\t", b" "))):
                raise KcfError(
                    f"{place}: the last line is cut off; whatever wrote it stopped early."
                    " Extract the features again."
                )
            if why == parser.WRONG_COUNT:
                raise _wrong_length(place, count, row_length)
            if why == parser.NOT_A_NUMBER:
                raise KcfError(
                    f"{place}: value {count + 1} is not a number such as 0.25; give features as"
                    " `kcf trajectories` writes them."
                )
            if filled:
                yield rows[:filled]
            if why == parser.COMMENT:
                stop = text.index(b"\n", at)
                if text.endswith(INCOMPLETE, at, stop + 1):
                    raise _incomplete(shown)
                yield os.fsdecode(bytes(text[at + 1 : stop]).removeprefix(b" ").rstrip(b"\r"))
                at, line = stop + 1, line + 1


def _whole_lines(path: Path | None, shown: str) -> Iterator[tuple[bytearray, int, bool]]:
    """A buffer, the end of the whole lines now in it, and whether they lacked their line feed."""
    text = bytearray(MAX_LINE_BYTES + READ_BYTES + parser.PADDING)
    held = 0
    try:
        with _open_text(path) as stream:
            while size := stream.readinto(memoryview(text)[held : held + READ_BYTES]):
                held += size
                if end := text.rfind(b"\n", 0, held) + 1:
                    yield text, end, False
                    text[: held - end] = text[end:held]
                    held -= end
                if held > MAX_LINE_BYTES:
                    raise KcfError(f"{shown} has a line too long to be features.")
    except GZIP_FAULTS as error:
        raise KcfError(f"{shown} is cut off or damaged ({error}); extract it again.") from error
    except OSError as error:
        raise unreadable(shown, error) from error
    if text[:held].strip():
        text[held] = ord("\n")
        yield text, held + 1, True


def _open_text(path: Path | None) -> AbstractContextManager[Any]:
    if path is None:
        return nullcontext(sys.stdin.buffer)
    return igzip.open(path) if feature_format(path) == "txt.gz" else path.open("rb")
