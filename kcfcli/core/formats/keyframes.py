"""The box file that `kcf edit` keeps up to date."""

import os
from collections.abc import Sequence
from pathlib import Path

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.annotations import columns
from kcfcli.core.formats.annotations.reading import open_boxes
from kcfcli.core.formats.atomic import atomic_write, check_writable, naming_errors
from kcfcli.core.formats.box_writer import marks_table
from kcfcli.core.formats.boxes import MarkFile
from kcfcli.core.formats.table import Table, parse_table, read_text
from kcfcli.core.tracking.box import Mark

KEPT_COLUMNS = frozenset({"", "id", "label", "frame", "status"})  # besides those of the box


class KeyframeFile:
    """A box file that need not exist yet. One that holds more than marks is refused.

    Attributes:
        marks: What `kcf track` reads from it now.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.marks: tuple[Mark, ...] = ()
        if not path.absolute().parent.is_dir() or (path.exists() and not path.is_file()):
            raise KcfError(f"Can't write {path}; name a file in a folder that exists.")
        check_writable(path)
        self._text = self._read()
        if self._text.strip():
            table = _with_only_marks(path)
            self.marks = MarkFile(path, table, 0).marks_for(None) if table.rows else ()

    def save(self, marks: Sequence[Mark]) -> None:
        """Replace the file's marks, or raise KcfError and leave it as it is."""
        contents = marks_table(marks)
        text = contents.decode(errors="surrogateescape")
        table = parse_table(text, self.path, columns.COLUMNS)
        saved = MarkFile(self.path, table, 0).marks_for(None) if marks else ()
        if changed := {mark.id for mark in marks} - {mark.id for mark in saved}:
            raise OptionError(f"A box file can't keep the name {min(changed)!r}; choose another.")
        if self._read() not in ("", self._text):
            raise KcfError(
                f"Another program has changed {self.path}; close this and open it again."
            )
        with atomic_write(self.path) as file, naming_errors(self.path):
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        self.marks, self._text = saved, self._read()

    def _read(self) -> str:
        return read_text(self.path) if self.path.exists() else ""


def _with_only_marks(path: Path) -> Table:
    """Return a file's table, unless saving its marks over it would lose something."""
    table = open_boxes(path)
    if not isinstance(table, Table):
        loss = "its format"
    elif not table.header:
        if len(table.rows) == 1 and len(table.rows[0].cells) == 4:
            return table
        loss = "its format"
    elif box := columns.box_columns(table):
        if not (others := [name for name in table.header if name not in {*KEPT_COLUMNS, *box}]):
            return table
        loss = f"its column{'s' * (len(others) > 1)} {', '.join(others)}"
    else:
        loss = "its columns, which name no box"
    raise KcfError(
        f"Saving keyframes in {path} would lose {loss}. Name a new file; to start that from these"
        f" boxes, add --from {path}."
    )
