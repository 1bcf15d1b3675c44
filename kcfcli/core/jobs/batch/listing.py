"""Read the file of `--list`: a video or a folder on each line."""
# ruff: noqa: PTH109, PTH112, PTH118, PTH120

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.paths import match_paths
from kcfcli.core.formats.table import read_table, read_text
from kcfcli.core.jobs.engine.discovery import Clip, absolute, mirror_name

_HEADINGS = {"file", "filename", "name", "path", "video"}
_HEADER_LINES = 5  # a title may come first
_LINE = re.compile(r'(?:"[^"]*\n[^"]*"(?=,))?[^\n]+')  # report.csv quotes a name's line breaks
_FIRST_CELL = re.compile(r'"((?:[^"]|"")*)"|(.*?\.\w+)[,;\s]|([^,;\t]*)')


def read_listing(
    path: Path, folders: Sequence[Path], search: Callable[[Sequence[Path]], list[Clip]]
) -> list[tuple[str, str]]:
    """Return each entry's name, as a search of `folders` would give it, and its absolute path.

    An entry is a path from one of `folders` or its parent, the working folder or the list's. Only
    if some are not, are `folders` searched for the videos that they mean. The rest stay missing.
    """
    if other := next((folder for folder in folders if not folder.is_dir()), None):
        raise KcfError(f"{other} is no folder; with --list, name the folders that it is for.")
    roots = {absolute(folder): mirror_name(folder) for folder in folders}
    bases = [*roots, *map(os.path.dirname, roots), os.getcwd(), absolute(path.parent)]

    def locate(texts: list[str], fits: Callable[[str], bool]) -> tuple[str, str] | None:
        places = ((base, os.path.join(base, text)) for text in texts for base in bases)
        return next(((base, place) for base, place in places if fits(place)), None)

    lines = (_spellings(line) for line in _lines(path) if line.strip(' \t,;"/\\'))
    located = [(texts[-1], locate(texts, os.path.lexists)) for texts in lines]
    located = [(text, found) for text, found in located if found or not text.startswith("#")]
    unsure = tuple(text for text, found in located if not found and text.lower() not in _HEADINGS)
    matches = match_paths(unsure, (video.path for video in search(folders if unsure else [])))
    entries: list[tuple[str, str]] = []
    for text, found in located:
        if len(meant := matches.get(text, [])) > 1:
            raise KcfError(f"{path}: {text} may be {meant[0]} or {meant[1]}; say which.")
        is_title = not (found or meant or re.search(r"/|\.\w+$", text))
        if entries or not (is_title or text.lower() in _HEADINGS):
            # A missing video is best reported in a folder that exists.
            guess = found or locate(meant or [text], lambda at: os.path.isdir(os.path.dirname(at)))
            base, place = guess or (bases[0], os.path.join(bases[0], text))
            entries.append((_name(place := absolute(place), roots, base), place))
    if not entries:
        raise KcfError(f"{path} names no video; give a path on each line.")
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


def _spellings(line: str) -> list[str]:
    """The line as it stands, and then as the first cell of a table or with Windows' separators."""
    match = _FIRST_CELL.match(line.strip())
    assert match is not None
    cell = match[match.lastindex or 0].replace('""', '"').strip()
    return [line, *(text.replace("\\", "/") for text in (line.strip(), cell) if text)]


def _name(path: str, roots: dict[str, str], base: str) -> str:
    for root, name in [*roots.items(), (base, ""), (os.getcwd(), "")]:
        if path == root and name:
            return name
        if path.startswith(root + os.sep):
            return (name + path[len(root) :].replace(os.sep, "/")).lstrip("/")
    return "/".join(PurePath(path).parts[1:]) or "root"
