"""From a file or folder to its boxes, in whichever format its contents show."""

import re
from pathlib import Path

from kcfcli.core.errors import KcfError
from kcfcli.core.formats import benchmarks
from kcfcli.core.formats.annotations import bare, columns, mot
from kcfcli.core.formats.annotations.entry import Annotations
from kcfcli.core.formats.table import Table, parse_table, read_table, read_text
from kcfcli.core.video.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES

_AS_CSV = "save the boxes as CSV, under the header frame,id,x,y,w,h"
NOT_READ = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook; save it as CSV UTF-8"),
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz"), "an archive; unpack it first"),
    **dict.fromkeys((".npy", ".npz"), f"a NumPy file, which isn't read; {_AS_CSV}"),
    **dict.fromkeys((".h5", ".hdf5"), f"an HDF5 file, which isn't read; {_AS_CSV}"),
    **dict.fromkeys((".yaml", ".yml"), f"YAML, which isn't read; {_AS_CSV}"),
    ".mat": f"a MATLAB file, which isn't read; {_AS_CSV}",
    ".pkl": f"a pickle, which isn't read; {_AS_CSV}",
    ".parquet": f"a Parquet file, which isn't read; {_AS_CSV}",
    **dict.fromkeys(VIDEO_SUFFIXES, "a video; give a file of boxes"),
    **dict.fromkeys(IMAGE_SUFFIXES, "an image; give a file of boxes"),
}
_XML = re.compile(r"\s*<([?!]|[\w:.-]+(\s[^<>]*)?(/>|>\s*<))")
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{"]|\[[-\d\s.,]+\]\s*$)')


def open_boxes(path: Path | Table) -> Table | Annotations:
    """Return the table in a text file, which may be of any kind, or else the boxes."""
    if isinstance(path, Table):
        return path
    if path.is_dir():
        return _read_folder(path)
    if path.is_file() and (kind := NOT_READ.get(path.suffix.lower())):
        raise KcfError(f"{path} is {kind}.")
    text = read_text(path)
    if _XML.match(text):
        raise KcfError(f"{path} is XML, which isn't read; {_AS_CSV}.")
    if _JSON.match(text):
        raise KcfError(f"{path} is JSON, which isn't read; {_AS_CSV}.")
    return parse_table(text, path, columns.COLUMNS)


def from_table(table: Table) -> Annotations:
    """Return the boxes in a table, with a header or without."""
    if table.header:
        return columns.read(table)
    if table.rows and mot.is_bare(table):
        return mot.read(table)
    return bare.read(table)


def _read_folder(folder: Path) -> Annotations:
    if truths := benchmarks.truth_files(folder):
        return _read_sequence(truths)
    if (folder / mot.TRUTH).is_file():
        return from_table(read_table(folder / mot.TRUTH, columns.COLUMNS))
    raise KcfError(f"{folder} is a folder with no boxes that can be read; give a box file.")


def _read_sequence(truths: dict[str, Path]) -> Annotations:
    if "" in truths:
        return from_table(read_table(truths[""], columns.COLUMNS))
    first, *others = (bare.read(read_table(path), id) for id, path in truths.items())
    for other in others:
        first.entries += other.entries
    return first
