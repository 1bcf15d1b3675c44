"""Which videos a run is for, and their boxes."""

import logging
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.boxes import MarkFile, marks_at, read_marks
from kcfcli.core.formats.paths import fits_pattern
from kcfcli.core.jobs.batch.listing import read_listing
from kcfcli.core.jobs.engine.discovery import Clip, find_videos
from kcfcli.core.jobs.engine.fingerprint import digest
from kcfcli.core.tracking.box import Box
from kcfcli.core.video.names import VIDEO_SUFFIXES

MOST_NAMED = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """The options that choose videos and give them boxes.

    Attributes:
        listing: A file that names the videos, in place of a search of `inputs`.
        include, exclude: Patterns that a video's name must match one of, if any, and none of.
        shard: Which share of the videos, of how many. Share 0 is also the last.
    """

    inputs: tuple[Path, ...] = ()
    listing: Path | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    shard: tuple[int, int] = (1, 1)
    bbox: tuple[Box, ...] = ()
    bbox_file: Path | None = None

    def videos(self, output: Path, mark_frame: int) -> list[Clip]:
        """The videos of all shards, with their marks. Boxes without a frame go in `mark_frame`."""
        found = self._with_marks(self._find(output), mark_frame)
        videos = [video for video in found if self.wants(video.name)]
        if not videos:
            where = self.listing or ", ".join(map(str, self.inputs))
            raise KcfError(
                f"--include and --exclude leave none of the {len(found)} videos in {where}."
                if found
                else f"No video or image folder in {where}; for an unusual extension, add"
                " --include '*.EXT'."
            )
        _refuse_shared_outputs(videos, any_case=_ignores_case(output))
        return videos

    def wants(self, name: str) -> bool:
        """Whether the patterns let a video through, to this shard or another."""
        is_included = not self.include or any(fits_pattern(each, name) for each in self.include)
        return is_included and not any(fits_pattern(each, name) for each in self.exclude)

    def is_in_shard(self, name: str) -> bool:
        """By the name alone, so that shards agree though videos arrive between their starts."""
        index, count = self.shard
        return count == 1 or int(digest(name, 8), 16) % count == index % count

    def _find(self, output: Path) -> list[Clip]:
        # A suffix that --include spells out is a video's, however unusual.
        spelled = filter(None, (re.search(r"\*(\.\w+)$", pattern) for pattern in self.include))
        suffixes = VIDEO_SUFFIXES | {match[1].lower() for match in spelled}
        search = partial(find_videos, suffixes=suffixes, skip=output)
        listed = self.listing and read_listing(self.listing, self.inputs, search)
        return search(listed or self.inputs)

    def _with_marks(self, videos: list[Clip], frame: int) -> list[Clip]:
        """Boxes that name no video serve every one."""
        file = self.bbox_file and read_marks(self.bbox_file, frame)
        if file and file.videos:
            return _with_own_rows(videos, file)
        if file and file.needs_video:
            named = {video for video in videos if file.is_named_after(Path(video.path))}
            return [_labelled(v, file) if v in named or not named else v for v in videos]
        marks = file.marks() if file else marks_at(frame, self.bbox)
        return [video._replace(marks=marks) for video in videos] if marks else videos


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not match or int(match[2]) < max(int(match[1]), 1):
        raise OptionError(f"--shard is {text!r}; give I/N with I from 1 to N, such as 3/10.")
    return int(match[1]), int(match[2])


def _labelled(video: Clip, file: MarkFile) -> Clip:
    """A training set that doesn't fit one video leaves the others theirs."""
    try:
        return video._replace(marks=file.marks_for(Path(video.path)))
    except KcfError as error:
        log.warning("%s gets no boxes: %s", video.name, error)
        return video


def _with_own_rows(videos: list[Clip], file: MarkFile) -> list[Clip]:
    names = file.names_of(video.path for video in videos)
    if unmatched := sorted(map(repr, set(file.videos) - set(names.values()))):
        more = f" and {len(unmatched) - MOST_NAMED} more" if len(unmatched) > MOST_NAMED else ""
        shown = ", ".join(unmatched[:MOST_NAMED]) + more
        log.warning("%s: no video matches the rows for %s.", file.path, shown)
    return [v._replace(marks=file.marks(names[v.path])) if v.path in names else v for v in videos]


def _refuse_shared_outputs(videos: list[Clip], *, any_case: bool) -> None:
    """Refuse two videos of one name, or with `any_case` of names that differ only in case."""
    paths: dict[str, str] = {}
    for video in videos:
        other = paths.setdefault(video.name.casefold() if any_case else video.name, video.path)
        if other != video.path:
            raise OptionError(
                f"{other} and {video.path} would share the outputs of {video.name}; give a folder"
                " that holds both, or run each with its own --output."
            )


def _ignores_case(output: Path) -> bool:
    """Whether the disk takes Clip and clip for one name, as most do on macOS and Windows."""
    for path in (output.absolute(), *output.absolute().parents):
        if path.exists() and path.name != path.name.swapcase():
            twin = path.with_name(path.name.swapcase())
            return twin.exists() and twin.samefile(path)
    return False
