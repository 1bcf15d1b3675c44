"""Tables as people save them.

Cells may be split by commas, semicolons, tabs or spaces, and quoted. A byte-order mark, any line
ending, empty rows and titles above the table change nothing.
"""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from kcfcli.core.errors import KcfError, unreadable

MAX_BYTES = 100_000_000
SEPARATORS = ("\t", ";", ",", " ")  # the first wins a tie: names hold spaces more often than tabs
SAMPLE_ROWS = 50

_NUMBER = re.compile(r"[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_TWO_CELLS = re.compile(r"[^\s,;][\s,;]+[^\s,;]")


class Row(NamedTuple):
    """The cells of a row, stripped and without trailing empty ones, and its line from 1."""

    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """A table's data rows, under its header if it has one.

    Attributes:
        header: The column names in lower case, or () for none.
        header_line: The header's line, or 0.
    """

    path: Path
    separator: str
    header: tuple[str, ...]
    header_line: int
    rows: list[Row]

    def __str__(self) -> str:
        return str(self.path)

    def error(self, line: int, cause: str) -> KcfError:
        """The error to raise for a fault on a line."""
        return KcfError(f"{self.path}, line {line}: {cause}")

    def text(self, row: Row, column: str | int) -> str:
        """A cell by column name or position; empty if the row or the header has no such column."""
        if isinstance(column, str):
            if column not in self.header:
                return ""
            column = self.header.index(column)
        return row.cells[column] if column < len(row.cells) else ""

    def number(self, row: Row, column: str | int, *, finite: bool = True) -> float:
        """A cell as a number, with either decimal mark. NaN passes only if `finite` is false."""
        cell = self.text(row, column)
        name = column if isinstance(column, str) else f"value {column + 1}"
        value = float(cell.replace(",", ".")) if is_number(cell) else None
        if value is None or (finite and not math.isfinite(value)):
            shown = repr(cell[:40]) if cell else "empty"
            raise self.error(row.line, f"{name} is {shown}; give a number.")
        grouped = _THOUSANDS.fullmatch(cell)
        if grouped and not (self._has_decimal_points if "." in cell else self._has_decimal_commas):
            raise self.error(
                row.line,
                f"{name} is {cell!r}, where {grouped[1]!r} may mark decimals or thousands; save"
                " the file with commas between cells, decimal points and no thousands separator.",
            )
        return value

    def integer(self, row: Row, column: str | int) -> int:
        """A cell as a whole number, which spreadsheets may have saved as 12.0."""
        value = self.number(row, column)
        if not value.is_integer():
            name = column if isinstance(column, str) else f"value {column + 1}"
            raise self.error(row.line, f"{name} is {value:g}; give a whole number.")
        return int(value)

    def column(self, column: str | int) -> list[str]:
        """`text` for every row."""
        if isinstance(column, str):
            if column not in self.header:
                return [""] * len(self.rows)
            column = self.header.index(column)
        return [cells[column] if column < len(cells) else "" for _, cells in self.rows]

    def numbers(self, column: str | int) -> list[float]:
        """`number` for every row, with NaN for an empty cell."""
        cells = self.column(column)
        if self._has_decimal_points and "_" not in "".join(cells):  # Python reads 1_0 as 10.
            with suppress(ValueError):
                return [float(cell) if cell else math.nan for cell in cells]
        return [
            self.number(row, column, finite=False) if cell else math.nan
            for row, cell in zip(self.rows, cells, strict=True)
        ]

    def integers(self, column: str | int) -> list[int | None]:
        """`integer` for every row, with None for an empty cell."""
        return [
            int(value) if value.is_integer() else self.integer(row, column) if cell else None
            for row, cell, value in zip(
                self.rows, self.column(column), self.numbers(column), strict=True
            )
        ]

    @cached_property
    def _has_decimal_points(self) -> bool:
        """Whether a cell uses a point for decimals beyond doubt, or the separator implies it."""
        return self._is_certain(".") or (self.separator != ";" and not self._is_certain(","))

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return self._is_certain(",") or not self._has_decimal_points

    def _is_certain(self, mark: str) -> bool:
        return any(
            mark in cell and is_number(cell) and not _THOUSANDS.fullmatch(cell)
            for row in self.rows
            for cell in row.cells
        )


def read_table(path: Path, columns: Collection[str] = ()) -> Table:
    """Read the table in a file, as `parse_table` does."""
    return parse_table(read_text(path), path, columns)


def parse_table(text: str, path: Path, columns: Collection[str] = ()) -> Table:
    """Split a table whose header, if it has one, uses some of the lower-case names in `columns`.

    A row of other names directly above numbers is a header too, so that the caller can refuse it
    rather than guess what its columns mean.
    """
    text = text.removeprefix("# ")  # numpy.savetxt puts that before a header
    lines = (line for line in io.StringIO(text) if _TWO_CELLS.search(line))
    telling = "".join(islice(lines, SAMPLE_ROWS))
    separator = max(SEPARATORS, key=lambda separator: _fit(telling, separator, columns))
    try:
        rows = list(_split(text, separator))
    except csv.Error as error:
        raise KcfError(f"{path}, {error}; check its quotation marks.") from error

    sample = rows[:SAMPLE_ROWS]
    top = _named_header(sample, columns)
    if top is None:
        start = _first_data_row(sample)
        unnamed = start > 0 and len(sample[start - 1].cells) == len(sample[start].cells) > 1
        if not (unnamed and _mostly_numbers(sample[start])):
            return Table(path, separator, (), 0, rows[start:])
        top = start - 1

    table = Table(path, separator, _names(rows[top]), rows[top].line, rows[top + 1 :])
    for name in columns:
        if table.header.count(name) > 1:
            raise table.error(table.header_line, f"two columns are named {name}; remove one.")
    for row in table.rows:
        if len(row.cells) > len(table.header):
            raise table.error(
                row.line,
                f"{len(row.cells)} cells under a header of {len(table.header)}; name every column"
                f" and put quotation marks around a cell that holds {separator!r}.",
            )
    return table


def read_text(path: Path) -> str:
    """A file that a user wrote. Bytes that aren't UTF-8 come through as they do in file names."""
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from error
    if len(text) > MAX_BYTES:
        raise KcfError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB; split it.")
    if "\0" in text:
        raise KcfError(f"{path} isn't UTF-8 text (a workbook, or UTF-16?); save it as CSV UTF-8.")
    return text


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark, NaN and infinity included."""
    return _NUMBER.fullmatch(cell) is not None


def _split(text: str, separator: str) -> Iterator[Row]:
    lines: Iterator[str] = io.StringIO(text)
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            cells = list(map(str.strip, record))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, tuple(cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from error


def _fit(text: str, separator: str, columns: Collection[str]) -> tuple[int, int, int]:
    """How well a separator splits some lines: into known names, into numbers, or at all."""
    try:
        rows = list(_split(text, separator))
    except csv.Error:
        return (0, 0, 0)
    top = _named_header(rows, columns)
    split = [row for row in rows[_first_data_row(rows) :] if len(row.cells) > 1]
    return (
        0 if top is None else _known_names(rows[top], columns),
        sum(all(map(is_number, row.cells)) for row in split),
        len(split),
    )


def _names(row: Row) -> tuple[str, ...]:
    return tuple(cell.lower().strip("<>") for cell in row.cells)  # MOTChallenge writes <frame>


def _known_names(row: Row, columns: Collection[str]) -> int:
    return sum(name in columns for name in set(_names(row)))


def _named_header(rows: list[Row], columns: Collection[str]) -> int | None:
    """The index of the row with the most known names; one alone may be chance, as in a title."""
    counts = [_known_names(row, columns) for row in rows]
    return counts.index(max(counts)) if max(counts, default=0) > 1 else None


def _mostly_numbers(row: Row) -> bool:
    return 2 * sum(map(is_number, row.cells)) > sum(map(bool, row.cells))


def _first_data_row(rows: list[Row]) -> int:
    """The index of the first row past any titles: words above numbers, or lone cells above more."""
    numeric = bool(rows) and _mostly_numbers(rows[-1])
    for index, row in enumerate(rows):
        if is_number(row.cells[0]) or (_mostly_numbers(row) if numeric else len(row.cells) > 1):
            return index
    return 0
