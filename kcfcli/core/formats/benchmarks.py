"""The folders of the tracking benchmarks, as they are distributed.

    OTB      NAME/img/    groundtruth_rect.txt, or groundtruth_rect.1.txt and .2.txt for two targets
    VOT      NAME/color/  groundtruth.txt, or groundtruth_0.txt and so on
    GOT-10k  NAME/        groundtruth.txt, absence.label, cover.label
    LaSOT    NAME/img/    groundtruth.txt, full_occlusion.txt, out_of_view.txt

A batch is planned with this module, so it loads no NumPy.
"""

import logging
import re
from pathlib import Path

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.table import read_text
from kcfcli.core.video.names import numbered_images

_TRUTH = re.compile(r"groundtruth(?:_rect)?(?:[._]([0-9]+))?\.txt", re.IGNORECASE)
# Files with a number for each frame, and the number that means that the target can't be seen.
HIDDEN_FLAGS = {"full_occlusion.txt": 1, "out_of_view.txt": 1, "absence.label": 1, "cover.label": 0}
# OTB's sequences with more images than rows. Only David's spare images come first.
_SPARE_FIRST = {"david"}
_SPARE_LAST = {"diving", "football1", "freeman3", "freeman4"}

log = logging.getLogger(__name__)


def is_truth(name: str) -> bool:
    """Whether a file's name is that of a sequence's true boxes."""
    return _TRUTH.fullmatch(name) is not None


def truth_files(folder: Path) -> dict[str, Path]:
    """Return a sequence's files of true boxes by their targets' numbers, or by "" for one."""
    found: dict[str, Path] = {}
    # In reverse, OTB's own name comes before the groundtruth.txt that toolkits put beside it.
    for path in sorted(folder.iterdir(), reverse=True):
        # The first of Human4's two files is empty.
        if (match := _TRUTH.fullmatch(path.name)) and read_text(path).strip():
            found.setdefault(match[1] or "", path)
    return {"": found[""]} if "" in found else {id: found[id] for id in sorted(found, key=int)}


def hidden_rows(folder: Path) -> set[int]:
    """Return the rows of the truth, from 0, that the files beside it flag as absent or covered."""
    hidden = set()
    for name, flag in HIDDEN_FLAGS.items():
        if (path := folder / name).is_file():
            cells = re.findall(r"[^\s,;]+", read_text(path))
            if not all(map(str.isdecimal, cells)):
                raise KcfError(f"{path} is damaged; it should hold a whole number for each frame.")
            hidden |= {row for row, cell in enumerate(cells) if int(cell) == flag}
    return hidden


def first_frame(folder: Path, rows: int) -> int | None:
    """Return the frame of the truth's first row, if the sequence has more images than rows."""
    name, spare = folder.absolute().name.lower(), len(numbered_images(folder)) - rows
    if spare <= 0 or rows == 1:  # Test sets give the starting box alone.
        return None
    if name not in _SPARE_FIRST | _SPARE_LAST:
        log.warning(
            "%s has %d images and %d rows of truth, which are taken for the first images.",
            *(folder, rows + spare, rows),
        )
    return spare if name in _SPARE_FIRST else 0
