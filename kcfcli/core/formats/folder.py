"""Output folders and zip archives that appear whole or not at all."""

import os
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.atomic import atomic_write, naming_errors, partial_path

MAX_NAME = 60  # characters, of up to 4 bytes each
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.IGNORECASE)  # on Windows

PutFile = Callable[[str, bytes | memoryview], object]  # takes a relative name and the contents


@contextmanager
def open_folder(path: Path) -> Iterator[PutFile]:
    """Give a function that adds a file to a new folder, or to an archive if `path` ends in .zip.

    A folder that holds anything is refused, so that no file is lost and no stale one is left.
    """
    if path.suffix.lower() == ".zip":
        with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
            yield lambda name, data: archive.writestr(_member(name), bytes(data))
        return
    target = Path(os.path.realpath(path))
    with naming_errors(path):
        is_there = target.exists()
        if is_there and (not target.is_dir() or any(target.iterdir())):
            raise KcfError(f"{path} is there already; name a new or empty folder, or remove it.")
        # An empty folder may be a mount point or a shell's own, so it is filled and not replaced.
        partial = partial_path(target if is_there else target.parent)
        partial.mkdir(parents=True)
    folders: set[Path] = set()

    def put(name: str, data: bytes | memoryview) -> None:
        file = partial / name
        with naming_errors(path):
            if file.parent not in folders:
                file.parent.mkdir(parents=True, exist_ok=True)
                folders.add(file.parent)
            file.write_bytes(data)

    try:
        yield put
        with naming_errors(path):
            if is_there:
                for entry in list(partial.iterdir()):
                    entry.rename(target / entry.name)
            else:
                partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def folder_names(texts: Iterable[str]) -> list[str]:
    """Return a name for each text that is one plain folder on any system, and unlike the others."""
    names, taken = [], set()
    for text in texts:
        name = stem = re.sub(r"^-|[^\w-]", "_", text[:MAX_NAME])
        copy = 1
        while name.casefold() in taken or _RESERVED.fullmatch(name):
            name = f"{stem}_{(copy := copy + 1)}"
        taken.add(name.casefold())
        names.append(name)
    return names


def _member(name: str) -> zipfile.ZipInfo:
    """With no date, the same export gives the same bytes."""
    member = zipfile.ZipInfo(name.encode(errors="replace").decode())
    member.compress_type = zipfile.ZIP_STORED if name.endswith(".jpg") else zipfile.ZIP_DEFLATED
    member.external_attr = 0o644 << 16
    return member
