"""Give each video its boxes from `--bbox` or `--bbox-file`."""

import logging
from collections.abc import Sequence
from pathlib import Path, PurePath

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.boxes import MarkFile, marks_at, read_marks
from kcfcli.core.jobs.batch.discovery import Video
from kcfcli.core.tracking.box import Box, Mark

MOST_NAMED = 10

log = logging.getLogger(__name__)


def assign_marks(
    videos: Sequence[Video], boxes: Sequence[Box], box_file: Path | None, start: int
) -> dict[str, tuple[Mark, ...]]:
    """Return marks by video name. Boxes that name no video serve every one."""
    if box_file is None:
        marks = marks_at(start, boxes)
    elif (file := read_marks(box_file, start)).videos:
        return _match_names(videos, file)
    else:
        marks = file.marks()
    return dict.fromkeys((video.name for video in videos), marks)


def _match_names(videos: Sequence[Video], file: MarkFile) -> dict[str, tuple[Mark, ...]]:
    matches: dict[str, Video] = {}
    for video in videos:
        name = file.name_for(PurePath(video.path))
        if name is not None and (other := matches.setdefault(name, video)) != video:
            raise KcfError(
                f"{file.path}: {name!r} fits both {other.name} and {video.name}; give more"
                " of its path."
            )
    if unmatched := [repr(name) for name in file.videos if name not in matches]:
        more = f" and {len(unmatched) - MOST_NAMED} more" if len(unmatched) > MOST_NAMED else ""
        names = ", ".join(unmatched[:MOST_NAMED]) + more
        log.warning("%s: no video matches the rows for %s.", file.path, names)
    return {video.name: file.marks(name) for name, video in matches.items()}
