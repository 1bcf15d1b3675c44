"""Read the file of `--list`: a video or a folder on each line."""
# ruff: noqa: PTH109, PTH112, PTH118, PTH120

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath

from kcfcli.core.formats.table import read_table, read_text
from kcfcli.core.jobs.engine.discovery import absolute, mirror_name

_HEADINGS = {"file", "filename", "name", "path", "video"}
_HEADER_LINES = 5  # a title may come first
_LINE = re.compile(r'(?:"[^"]*\n[^"]*"(?=,))?[^\n]+')  # report.csv quotes a name's line breaks
_FIRST_CELL = re.compile(r'"((?:[^"]|"")*)"|(.*?\.\w+)[,;\s]|([^,;\t]*)')


def read_listing(path: Path, folders: Sequence[Path]) -> list[tuple[str, str]]:
    """Return the name and absolute path of each entry, whether or not it exists.

    An entry is relative to one of `folders` or its parent, to the working folder, or to the
    list's. It gets the name that a walk of `folders` would give it.
    """
    roots = {absolute(folder): mirror_name(folder) for folder in folders}
    bases = [*roots, *map(os.path.dirname, roots), os.getcwd(), absolute(path.parent)]
    entries: list[tuple[str, str]] = []
    for line in _lines(path):
        spellings = list(_spellings(line))
        if not line.strip(' \t,;"/\\') or (not entries and spellings[-1].lower() in _HEADINGS):
            continue
        found = _first(spellings, bases, os.path.lexists)
        if found is None:
            is_title = not entries and not re.search(r"/|\.\w+$", spellings[-1])
            if is_title or line.startswith("#"):
                continue
            missing = spellings[-1:]
            found = _first(missing, bases, lambda place: os.path.isdir(os.path.dirname(place)))
            found = found or (bases[0], os.path.join(bases[0], *missing))
        base, place = found[0], absolute(found[1])
        entries.append((_name(place, roots, base), place))
    return entries


def _lines(path: Path) -> list[str]:
    """The file's lines; or, if a header puts the paths in a later column, that column."""
    lines = _LINE.findall(read_text(path))
    for line in lines[:_HEADER_LINES]:
        names = [name.strip(' "').lower() for name in re.split("[,;\t]", line)]
        column = next((name for name in names if name in _HEADINGS), names[0])
        if column != names[0]:
            table = read_table(path, names)
            return [table.text(row, column) for row in table.rows]
    return lines


def _spellings(line: str) -> Iterator[str]:
    """The line as it stands, and then as the first cell of a table or with Windows' separators."""
    yield line
    match = _FIRST_CELL.match(line.strip())
    assert match is not None
    cell = match[match.lastindex or 0].replace('""', '"').strip()
    for text in (line.strip(), cell):
        if text:
            yield text.replace("\\", "/")


def _first(
    spellings: list[str], bases: list[str], fits: Callable[[str], bool]
) -> tuple[str, str] | None:
    places = ((base, os.path.join(base, text)) for text in spellings for base in bases)
    return next(((base, place) for base, place in places if fits(place)), None)


def _name(path: str, roots: dict[str, str], base: str) -> str:
    for root, name in [*roots.items(), (base, ""), (os.getcwd(), "")]:
        if path == root and name:
            return name
        if path.startswith(root + os.sep):
            return (name + path[len(root) :].replace(os.sep, "/")).lstrip("/")
    return "/".join(PurePath(path).parts[1:]) or "root"
