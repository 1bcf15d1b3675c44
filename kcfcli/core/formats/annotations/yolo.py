"""YOLO's text, a file for each image: a class, then a box's centre and size as shares of the image.

A sixth number is a track's id if it is written as a whole number, and otherwise a confidence.
"""

from collections.abc import Iterator
from pathlib import Path

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.annotations.clip import Clip
from kcfcli.core.formats.annotations.entry import Annotations, Entry, Image
from kcfcli.core.formats.annotations.images import SHARES
from kcfcli.core.formats.table import Row, Table, is_number, read_table, read_text
from kcfcli.core.tracking.box import Box

IMAGE = "images/train/{name}.jpg"
CLASS_FILES = ("data.yaml", "dataset.yaml", "obj.names", "classes.txt")
_OTHER_TEXT = ("classes", "readme", "license", "train", "val", "valid", "test", "default")


def is_yolo(table: Table) -> bool:
    """Whether a table begins with a row of this format."""
    return not table.header and bool(table.rows) and _is_row(table.rows[0])


def label_files(files: list[Path]) -> list[Path]:
    """Return those of a folder's files that hold labels, or none if it is no such set."""
    texts = [
        path
        for path in files
        if path.suffix.lower() == ".txt" and path.name.lower().split(".")[0] not in _OTHER_TEXT
    ]
    first = next((table for table in map(read_table, texts) if table.rows), None)
    return texts if first and is_yolo(first) else []


def read(root: Path, tables: Iterator[Table]) -> Annotations:
    """Return the boxes, in shares, of the label files in the folder `root`."""
    entries, names = [], None
    for table in tables:
        names = _class_names(table.path.absolute()) if names is None else names
        name = table.path.relative_to(root)
        image = Image(name.with_suffix("").as_posix(), SHARES)
        for row in table.rows:
            if not _is_row(row):
                raise table.error(
                    row.line, "a row of YOLO text is a class, then x, y, w and h from 0 to 1."
                )
            box = Box.around(*(float(cell.replace(",", ".")) for cell in row.cells[1:5]))
            id = table.text(row, 5) if table.text(row, 5).isdecimal() else ""
            label = names.get(row.cells[0], row.cells[0])
            entries.append(
                Entry(f"{name} line {row.line}", id, None, box, label=label, image=image)
            )
    return Annotations(entries)


def _is_row(row: Row) -> bool:
    if len(row.cells) not in (5, 6) or not row.cells[0].isdecimal():
        return False
    # Labelling tools let a box stand out of the image by a little.
    shares = (
        is_number(cell) and abs(float(cell.replace(",", "."))) < 1.5 for cell in row.cells[1:5]
    )
    return all(shares)


def _class_names(labels: Path) -> dict[str, str]:
    """Return the classes by number, from beside a label file or up to two folders above it."""
    places = (folder / name for folder in labels.parents[:3] for name in CLASS_FILES)
    if (path := next(filter(Path.is_file, places), None)) is None:
        return {}
    if path.suffix != ".yaml":
        return {str(n): name.strip() for n, name in enumerate(read_text(path).splitlines())}
    import yaml

    try:
        names = yaml.load(read_text(path), yaml.BaseLoader)["names"]  # Every value stays a string.
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {str(number): name.strip() for number, name in pairs}
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError):
        raise KcfError(f"{path} should be YAML that lists the classes under `names`.") from None


def files(clip: Clip) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each file of a set in Ultralytics' layout."""
    import yaml

    # Ultralytics needs `val`. Frames of one video are too alike to be split for it.
    contents = {
        "train": "images/train",
        "val": "images/train",
        "names": dict(enumerate(clip.labels)),
    }
    yield "data.yaml", yaml.safe_dump(contents, sort_keys=False)
    classes = {label: number for number, label in enumerate(clip.labels)}
    width, height = clip.size
    for frame in clip.frames:
        lines = (
            f"{classes[target.label]} {(x + w / 2) / width:.6f} {(y + h / 2) / height:.6f}"
            f" {w / width:.6f} {h / height:.6f}\n"
            for target, (x, y, w, h) in clip.boxes_in(frame)
        )
        yield f"labels/train/{clip.frame_names[frame]}.txt", "".join(lines)
