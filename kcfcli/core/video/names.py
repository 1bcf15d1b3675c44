"""Which files are videos, and which folders are image sequences and in what order."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kcfcli.core.video.ordering import AmbiguityError, Name, Value, counts, in_order, steps, values

VIDEO_SUFFIXES = frozenset({
    ".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".h264", ".h265",
    ".hevc", ".ivf", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg",
    ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m",
})  # fmt: skip
TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = frozenset({
    ".avif", ".bmp", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm",
    ".ppm", ".webp", *TIFF_SUFFIXES,
})  # fmt: skip
FEW_TIFFS = 20  # that are all opened to see whether they are stacks
FRAME_FOLDERS = ("img", "color", "img1")  # where OTB, VOT and MOTChallenge keep the frames


class Listing(NamedTuple):
    """The images of a folder.

    Attributes:
        frames: Those that make its sequence, in order; or all the numbered ones, if in doubt.
        others: The names of those that are left out, such as a thumbnail.
        doubt: Why the folder has more than one reading, or None.
    """

    frames: list[Path]
    others: list[str]
    doubt: str | None = None


def numbered_images(folder: Path) -> list[Path]:
    """Return the frames of an image folder, even of one that would be refused as ambiguous."""
    return list_images(folder).frames


def stacks(folder: Path, names: Iterable[str]) -> list[str]:
    """Return which of a folder's files are TIFF stacks. A folder of frames costs two reads."""
    tiffs = sorted(name for name in names if name.lower().endswith(TIFF_SUFFIXES))
    if not tiffs:
        return []
    from kcfcli.core.video.tiff import is_stack

    if len(tiffs) > FEW_TIFFS and not any(is_stack(folder / tiffs[end]) for end in (0, -1)):
        return []
    return [name for name in tiffs if is_stack(folder / name)]


def list_images(folder: Path) -> Listing:
    """List a folder or one of its FRAME_FOLDERS, whichever has the most frames."""
    places = (folder, *(folder / name for name in FRAME_FOLDERS))
    listings = (_listing(place) for place in places if place.is_dir())
    return max(listings, key=lambda listing: len(listing.frames), default=Listing([], []))


def _listing(folder: Path) -> Listing:
    names = [Name.of(name) for name in sorted(entry.name for entry in os.scandir(folder))]
    images = [name for name in names if name.suffix in IMAGE_SUFFIXES and name.full[0] != "."]
    numbered = [name for name in images if name.numbers]
    try:
        frames = _sequence(numbered) if numbered else []
    except AmbiguityError as doubt:
        return Listing([folder / name.full for name in numbered], [], str(doubt))
    used = {name.full for name in frames}
    others = [name.full for name in images if name.full not in used]
    return Listing([folder / name.full for name in frames], others)


def _sequence(names: list[Name]) -> list[Name]:
    """Return the largest set of names that one count runs through, unless the rest rival it."""
    family = _largest(names, lambda name: (*(text.rstrip("-") for text in name.texts), name.suffix))
    if len(family) == len(names):
        return in_order(names)
    frames = max(_joined(names, family), key=len, default=[])
    if len(frames) <= len(family):
        frames = in_order(family)
    used = {name.full for name in frames}
    rest = [name for name in names if name.full not in used]
    if len(rest) > 1 and 2 * len(rest) >= len(frames):
        raise AmbiguityError(f"{frames[0].full} and {rest[0].full} are of different sequences")
    return frames


def _joined(names: list[Name], family: list[Name]) -> Iterator[list[Name]]:
    """Yield, in order, sets of names that share a count though their other text varies."""
    # The count may come last, after any text, if it misses no step and is padded alike.
    ending = _largest(names, lambda name: (name.texts[-1], name.suffix))
    column = values(ending, -1)
    padded = {len(name.numbers[-1]) for name in ending if name.numbers[-1].startswith("0")}
    is_padded_alike = all(len(name.numbers[-1]) >= max(padded, default=0) for name in ending)
    if len(column) > 2 and counts(column) and is_padded_alike:
        yield [name for _, name in sorted(zip(column, ending, strict=True))]

    # Or it comes after the same text in all, before a label, a hash or another file type.
    for index in range(len(family[0].numbers)):
        group = _largest(
            (name for name in names if index < len(name.numbers)),
            lambda name: (*name.texts[: index + 1], *name.numbers[:index]),  # noqa: B023
        )
        rows = sorted(zip(values(group, index), group, strict=True))
        if 2 * len(family) > len(group):
            rows = _near(rows, {name.full for name in family})
        if len({value for value, _ in rows}) == len(rows):
            yield [name for _, name in rows]


def _near(rows: list[tuple[Value, Name]], family: set[str]) -> list[tuple[Value, Name]]:
    """Keep a family, and the names that fill its gaps or carry it on: not a 1920x1080.png."""
    own = [value for value, name in rows if name.full in family]
    if not own:
        return []
    low, high, taken, step = own[0], own[-1], set(own), max(steps(own), default=1)
    for value, _ in rows:
        high = value if high < value <= high + step else high
    for value, _ in reversed(rows):
        low = value if low - step <= value < low else low
    return [
        (value, name)
        for value, name in rows
        if name.full in family or (low <= value <= high and value not in taken)
    ]


def _largest(names: Iterable[Name], key: Callable[[Name], Hashable]) -> list[Name]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return max(groups.values(), key=len)
