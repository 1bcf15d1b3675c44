"""From a file or folder to its boxes, in whichever format its contents show."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from kcfcli.core.errors import KcfError
from kcfcli.core.formats import benchmarks
from kcfcli.core.formats.annotations import bare, coco, columns, cvat, mot, voc, yolo
from kcfcli.core.formats.annotations.entry import Annotations
from kcfcli.core.formats.table import Table, parse_table, read_table, read_text
from kcfcli.core.video.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES

_AS_CSV = "save the boxes as CSV, under the header frame,id,x,y,w,h"
NOT_READ = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook; save it as CSV UTF-8"),
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz"), "an archive; unpack it first"),
    **dict.fromkeys((".npy", ".npz"), f"a NumPy file, which isn't read; {_AS_CSV}"),
    **dict.fromkeys((".h5", ".hdf5"), f"an HDF5 file, which isn't read; {_AS_CSV}"),
    **dict.fromkeys((".yaml", ".yml"), "YAML, which holds no boxes; give the folder of a YOLO set"),
    ".mat": f"a MATLAB file, which isn't read; {_AS_CSV}",
    ".pkl": f"a pickle, which isn't read; {_AS_CSV}",
    ".parquet": f"a Parquet file, which isn't read; {_AS_CSV}",
    **dict.fromkeys(VIDEO_SUFFIXES, "a video; give a file of boxes"),
    **dict.fromkeys(IMAGE_SUFFIXES, "an image; give a file of boxes"),
}
_XML = re.compile(r"\s*<([?!]|[\w:.-]+(\s[^<>]*)?(/>|>\s*<(?!id>)))")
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
    if _XML.match(text) or path.suffix.lower() == ".xml":
        return _read_xml(path, text)
    if _JSON.match(text) or path.suffix.lower() == ".json":
        return _read_json(path, text)
    return parse_table(text, path, columns.COLUMNS)


def files_of(path: Path) -> list[Path]:
    """Return the files that may be read for the boxes at a path, so that no output replaces one."""
    if not path.is_dir():
        return [path]
    if truths := benchmarks.truth_files(path):
        return [*truths.values(), *(path / name for name in benchmarks.HIDDEN_FLAGS)]
    return [file for file in path.rglob("*") if file.suffix.lower() in (".txt", ".xml", ".json")]


def from_table(table: Table) -> Annotations:
    """Return the boxes in a table, with a header or without."""
    if table.header:
        return columns.read(table)
    if yolo.is_yolo(table):
        return yolo.read(table.path.parent, iter([table]))
    if table.rows and mot.is_bare(table):
        return mot.read(table)
    return bare.read(table)


def _read_xml(path: Path, text: str) -> Annotations:
    with _faults(path, "XML"):
        root = ElementTree.fromstring(text.lstrip())
    for name, module in (("CVAT", cvat), ("Pascal VOC", voc)):
        if root.tag == module.ROOT and root.find("box") is None:
            with _faults(path, f"{name} XML"):
                return module.read(path, root)
    raise KcfError(f"{path} is XML, but not CVAT's or Pascal VOC's; export one of those, or CSV.")


def _read_json(path: Path, text: str) -> Annotations:
    with _faults(path, "JSON"):
        contents = json.loads(text)
    if not coco.is_coco(contents):
        raise KcfError(
            f"{path} is JSON, but not COCO's with its images and annotations; export that, or CSV."
        )
    with _faults(path, "COCO JSON"):
        return coco.read(contents)


@contextmanager
def _faults(path: Path, format: str) -> Iterator[None]:
    """Turn whatever a malformed document makes its reader raise into a refusal."""
    try:
        yield
    except (
        *(ElementTree.ParseError, RecursionError, OverflowError),
        *(KeyError, ValueError, TypeError, AttributeError),
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise KcfError(
            f"{path} can't be read as {format} ({cause:.100}); export it again."
        ) from error


def _read_folder(folder: Path) -> Annotations:
    truths = benchmarks.truth_files(folder)
    if truths and "" not in truths:
        return _joined(bare.read(read_table(path), id) for id, path in truths.items())
    for path in (*truths.values(), folder / mot.TRUTH, folder / Path(mot.TRUTH).name):
        if path.is_file():
            return from_table(read_table(path, columns.COLUMNS))
    files = sorted(path for path in folder.rglob("*") if not path.name.startswith("."))
    if documents := [path for path in files if path.suffix.lower() == ".xml"]:
        return _joined(_read_xml(path, read_text(path)) for path in documents)
    if labels := yolo.label_files(files):
        return yolo.read(folder, map(read_table, labels))
    if documents := [path for path in files if path.suffix.lower() == ".json"]:
        # COCO keeps captions and key points in files beside those of the boxes.
        documents = [path for path in documents if path.name.startswith("instances")] or documents
        return _joined(_read_json(path, read_text(path)) for path in documents)
    raise KcfError(
        f"{folder} is a folder, but no benchmark's sequence and no set of COCO, CVAT, MOTChallenge,"
        " Pascal VOC or YOLO labels; give a box file."
    )


def _joined(parts: Iterable[Annotations]) -> Annotations:
    first, *others = parts
    for other in others:
        first.entries += other.entries
        first.notes += [note for note in other.notes if note not in first.notes]
    return first
