"""Finding the clips that a user means by a path in a table, or by a pattern."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.names import video_name


def match_paths(texts: Iterable[str], clips: Iterable[Clip], root: str) -> dict[str, list[Clip]]:
    """The clips that each text fits best, for the texts that fit any.

    A text is the end of a clip's path, with or without its suffix. A file that was made of a video
    also answers to the video's name. A whole path from `root` beats a part, and after that the same
    spelling beats one in another case.
    """
    wanted: dict[str, list[tuple[str, str, bool]]] = defaultdict(list)
    for text in dict.fromkeys(texts):
        path = "/".join(part for part in re.split(r"[/\\]", text) if part not in ("", ".", ".."))
        # A feature file may have taken its video's name less the suffix, or another format.
        for spelling in dict.fromkeys((path, video_name(path), _stem(path))):
            wanted[_loose(spelling)].append((text, spelling, spelling != path))
    fits: dict[str, dict[tuple[bool, ...], set[Clip]]] = defaultdict(lambda: defaultdict(set))
    for clip in clips:
        for ending, is_whole in _endings(clip.path, root):
            for text, spelling, is_altered in wanted.get(_loose(ending), ()):
                if not (is_altered and clip.kind == "video"):
                    fits[text][is_altered, not is_whole, ending != spelling].add(clip)
    return {text: sorted(ranked[min(ranked)]) for text, ranked in fits.items()}


def fits_pattern(pattern: str, name: str) -> bool:
    """Whether a pattern fits a run of a name's folders and file, in any case."""
    pattern = _loose(pattern).replace("\\", "/").removeprefix("./").strip("/")
    name = _loose(name)
    if "**" in pattern:
        return fnmatchcase(f"/{name}/", f"*/{pattern}/*".replace("/**/", "/*"))
    wanted, parts = pattern.split("/"), name.split("/")
    # Every video has the input folder's name first, so a lone word isn't tried against that.
    first = 1 if len(wanted) == 1 < len(parts) else 0
    return any(
        all(a == b or fnmatchcase(a, b) for a, b in zip(parts[start:], wanted, strict=False))
        for start in range(first, len(parts) - len(wanted) + 1)
    )


def _endings(path: str, root: str) -> Iterator[tuple[str, bool]]:
    """Each way to name a clip, and whether it is the whole path from `root`."""
    *folders, name = re.split(r"[/\\]+", path)
    depth = len(re.split(r"[/\\]+", root.rstrip("/\\")))
    for own in dict.fromkeys((name, video_name(name), _stem(name))):
        for first in range(len(folders) + 1):
            yield "/".join([*folders[first:], own]), first == depth


def _stem(name: str) -> str:
    return re.sub(r"\.\w{1,5}(\.gz)?$", "", video_name(name))


def _loose(path: str) -> str:
    """Windows ignores case, and macOS may store an accent apart from its letter."""
    return unicodedata.normalize("NFC", path).casefold()
