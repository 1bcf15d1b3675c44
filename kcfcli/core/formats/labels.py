"""Class labels: a table, or the split lists of UCF101 or HMDB51."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.spreadsheet import unguarded
from kcfcli.core.formats.table import Row, Table, read_table, read_text

COLUMNS = {
    "path": ("path", "video", "file", "filename", "clip"),
    "label": ("label", "class", "category", "action"),
    "group": ("group",),
    "split": ("split",),
}
PARTS = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "val": "validation", "valid": "validation", "validation": "validation",
}  # fmt: skip

_UCF_LIST = re.compile(r"(?P<part>train|test)list0*(?P<split>\d+)\.txt", re.IGNORECASE)
_HMDB_LIST = re.compile(r"(?P<label>.+)_test_split(?P<split>\d+)\.txt", re.IGNORECASE)
_HMDB_PARTS = {"0": "unused", "1": "train", "2": "test"}
_LIST_LINE = re.compile(r"(.*?)(?:[\s,;]+(\d+))?")

log = logging.getLogger(__name__)


class Label(NamedTuple):
    """One row of labels.

    Attributes:
        part: "train", "test", "validation" or "unused" in split number `split`; empty for none.
        place: The file and line, for messages.
    """

    path: str
    label: str
    group: str = ""
    split: int = 1
    part: str = ""
    place: str = ""


def read_labels(path: Path, split: int | None = None) -> list[Label]:
    """Read a table, or a folder of split lists: all splits, or `split` alone.

    One list stands for the lists of its split in the same folder.
    """
    if listed := _list_name(path):
        read_text(path)  # names the list if it is missing
        labels = _read_lists(path.parent, split or int(listed["split"]))
    elif path.is_dir():
        labels = _read_lists(path, split)
    elif split is not None:
        raise OptionError(f"--split chooses among split lists, and {path} is a table; drop it.")
    else:
        labels = _read_table(path)
    if not labels:
        raise KcfError(f"{path} has no labels; give rows of path,label.")
    return labels


def _read_table(path: Path) -> list[Label]:
    table = read_table(path, [name for names in COLUMNS.values() for name in names])
    columns = _columns(table)
    labels = [_label(table, row, columns) for row in table.rows]
    for field in ("label", "group"):
        spellings: dict[str, str] = {}
        for label in labels:
            value = getattr(label, field)
            if (first := spellings.setdefault(value.casefold(), value)) != value:
                raise KcfError(
                    f"{label.place}: {field} {value!r} is {first!r} on an earlier line;"
                    " spell them alike."
                )
    return labels


def _columns(table: Table) -> dict[str, str | int]:
    if not table.header:
        if wide := next((row for row in table.rows if len(row.cells) > 2), None):
            raise table.error(wide.line, "name the columns in a first row, as path,label,group.")
        return {"path": 0, "label": 1}
    columns: dict[str, str | int] = {
        column: found[0]
        for column, names in COLUMNS.items()
        if (found := [name for name in names if name in table.header])
    }
    if not {"path", "label"} <= columns.keys():
        raise table.error(table.header_line, "the header needs the columns path and label.")
    # Under another name, groups or splits would be lost, and test clips trained on.
    if ignored := [name for name in table.header if name and name not in columns.values()]:
        log.info(
            "%s: ignoring the columns %s; only group and split keep clips apart.",
            table.path,
            ", ".join(ignored),
        )
    return columns


def _label(table: Table, row: Row, columns: dict[str, str | int]) -> Label:
    cells = {name: unguarded(table.text(row, column)) for name, column in columns.items()}
    for name, cell in cells.items():
        if not cell and name != "group":
            raise table.error(row.line, f"the {name} is empty; fill it in, or remove the row.")
    part = cells.get("split", "").lower()
    if part and part not in PARTS:
        raise table.error(
            row.line,
            f"split is {part!r}; give train, val or test. For folds, call the column group.",
        )
    place = f"{table.path}, line {row.line}"
    return Label(
        cells["path"], cells["label"], cells.get("group", ""), 1, PARTS.get(part, ""), place
    )


def _list_name(path: Path) -> re.Match[str] | None:
    if path.name.startswith("."):
        return None
    return _UCF_LIST.fullmatch(path.name) or _HMDB_LIST.fullmatch(path.name)


def _read_lists(folder: Path, split: int | None) -> list[Label]:
    lists = [
        (path, name)
        for path in sorted(folder.iterdir())
        if (name := _list_name(path)) and split in (None, int(name["split"]))
    ]
    if not lists:
        number = split or 1
        raise KcfError(
            f"{folder} has no trainlist{number:02}.txt (UCF101) or CLASS_test_split{number}.txt"
            " (HMDB51)."
        )
    return [label for path, name in lists for label in _read_list(path, name)]


def _read_list(path: Path, name: re.Match[str]) -> Iterator[Label]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        place, match = f"{path}, line {number}", _LIST_LINE.fullmatch(line.strip())
        assert match is not None
        clip, code = match[1].replace("\\", "/"), match[2]
        if not clip:
            continue
        if name.re is _UCF_LIST:
            # The number after a training clip repeats its folder, and test clips have none.
            if not re.search(r"[^/]/[^/]+$", clip):
                raise KcfError(f"{place}: expected a path such as Class/clip.avi.")
            label, part = clip.split("/")[-2], name["part"].lower()
        else:
            if code not in _HMDB_PARTS:
                raise KcfError(f"{place}: expected a clip's name, and then 0, 1 or 2.")
            clip, label, part = f"{name['label']}/{clip}", name["label"], _HMDB_PARTS[code]
        yield Label(clip, label, "", int(name["split"]), part, place)
