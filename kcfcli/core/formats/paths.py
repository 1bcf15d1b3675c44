"""Finding the clips that a user means by a path in a table, or by a pattern."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

_MADE_FROM_VIDEO = re.compile(r"(\.features)(\.txt|\.csv|\.npy)?(\.gz)?$|\.fv\.npy$", re.IGNORECASE)


def match_paths(
    texts: tuple[str, ...], paths: Iterable[str], root: str = "", *, are_videos: bool = True
) -> dict[str, list[str]]:
    """The absolute paths that each text fits best, if any. The most exact texts come first.

    A text is the end of a path, with or without its suffix. A file that was made of a video also
    answers to the video's name. A whole path from `root` beats a part, and after that the same
    spelling beats one in another case.
    """
    wanted, fits = _spellings(texts), set()
    for path in paths:
        for ending, is_whole in _endings(path, root):
            for text, spelling, is_altered in wanted.get(_loose(ending), ()):
                if not (is_altered and are_videos):
                    flaws = (is_altered, not is_whole, ending != spelling)
                    fits.add(((-ending.count("/"), flaws, -len(text)), text, path))
    best: dict[str, object] = {}
    matches: dict[str, list[str]] = {}
    for rank, text, path in sorted(fits):
        if best.setdefault(text, rank) == rank:
            matches.setdefault(text, []).append(path)
    return matches


def video_name(name: str) -> str:
    """a/clip.mp4 for a/clip.mp4.features.txt and a/clip.mp4.fv.npy."""
    return _MADE_FROM_VIDEO.sub("", name)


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


@lru_cache(maxsize=1)  # A box file is asked about one video after another.
def _spellings(texts: tuple[str, ...]) -> dict[str, list[tuple[str, str, bool]]]:
    wanted = defaultdict(list)
    for text in set(texts):
        path = "/".join(part for part in re.split(r"[/\\]", text) if part not in ("", ".", ".."))
        # A feature file may have taken its video's name less the suffix, or another format.
        for spelling in {path, video_name(path), _stem(path)}:
            wanted[_loose(spelling)].append((text, spelling, spelling != path))
    return wanted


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
