"""Users' text in our CSV files, written so that no spreadsheet runs it as a formula."""

import re
from collections.abc import Iterable
from typing import BinaryIO

_FORMULA = re.compile(r"'*\s*[=+\-@]")
# More than the csv module quotes: some spreadsheets would start a cell, and so a formula, at ;.
_SPLITS_CELLS = re.compile(r'[,;"\t\r\n]')


def csv_cell(text: str, *, path: bool = False) -> str:
    """Text as it goes between commas. A formula gets ' before it, or ./ if it is a path."""
    cell = ("./" if path else "'") + text if _FORMULA.match(text) else text
    return '"' + cell.replace('"', '""') + '"' if _SPLITS_CELLS.search(cell) else cell


def write_rows(stream: BinaryIO, rows: Iterable[Iterable[str]]) -> None:
    """Write cells that `csv_cell` gave, or numbers. A file's name keeps its own bytes."""
    stream.writelines((",".join(row) + "\n").encode(errors="surrogateescape") for row in rows)


def unguarded(cell: str) -> str:
    """A cell that has been read, without the ' that `csv_cell` puts before a formula."""
    text = cell.removeprefix("'")
    return text if _FORMULA.match(text) else cell
