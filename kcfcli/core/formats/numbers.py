"""Rows of numbers under named columns, in the format that the file's name asks for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from kcfcli.core.formats.atomic import atomic_write
from kcfcli.core.formats.npy import NpyWriter


@contextmanager
def open_numbers(
    path: Path,
    columns: list[str],
    dtype: type,
    text: Callable[[np.ndarray, bytes], bytes | memoryview],
) -> Iterator[Callable[[np.ndarray], None]]:
    """Give a function that writes rows as .npy, as .csv with a header, or else with tabs.

    `text` prints rows with a separator.
    """
    suffix = path.suffix.lower()
    with atomic_write(path) as stream:
        if suffix == ".npy":
            table = NpyWriter(stream, len(columns), dtype)
            yield table.write
            table.finish()
            return
        if suffix == ".csv":
            stream.write(",".join(columns).encode() + b"\n")

        def write(rows: np.ndarray) -> None:
            stream.write(text(rows, b"," if suffix == ".csv" else b"\t"))

        yield write
