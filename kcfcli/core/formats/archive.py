"""Our .npz files: plain arrays, and a JSON header that names the kind of file and its version."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from kcfcli.core.errors import KcfError, unreadable

VERSION = 2  # the latest. A file has the lowest that can hold it, so that older releases read it.
MAKERS = {"codebook": "kcf codebook", "model": "kcf classify train"}

Header = dict[str, Any]
Arrays = Mapping[str, np.ndarray]

_ZIP_FAULTS = (BadZipFile, EOFError, zlib.error, RuntimeError, SyntaxError, TokenError, OSError)


def write_archive(stream: BinaryIO, kind: str, header: Header, arrays: Arrays) -> None:
    text = json.dumps({"kind": kind, "version": 1, **header})
    np.savez(stream, allow_pickle=False, header=np.array(text), **arrays)


@contextmanager
def open_archive(path: Path, kinds: tuple[str, ...]) -> Iterator[tuple[Header, Arrays]]:
    """Read a file of one of `kinds`. A fault that the block finds in its content names the file."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from error
    try:
        with stream, NpzFile(stream, allow_pickle=False) as arrays:
            header = json.loads(str(arrays["header"]))
            if header["kind"] not in kinds:
                raise KcfError(
                    f"{path} is a {header['kind']}, where a {kinds[0]} is needed; make one with"
                    f" `{MAKERS[kinds[0]]}`."
                )
            if header["version"] > VERSION:
                raise KcfError(f"{path} was made by a later release of kcf; upgrade to read it.")
            yield header, arrays
    except (*_ZIP_FAULTS, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error.args[0].split()[0]}" if isinstance(error, KeyError) else error
        raise KcfError(
            f"{path} is damaged, or is not a kcf {kinds[0]} ({cause}). Copy or make it again."
        ) from error
