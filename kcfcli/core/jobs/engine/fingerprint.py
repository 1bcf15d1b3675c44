"""What an output depends on, which decides whether a stored one is still current."""

import dataclasses
import hashlib
import math
import os
import stat
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.video.names import numbered_images

# Raise an algorithm's revision whenever its results change, also through a changed default.
# What earlier releases made with it is then made again.
REVISIONS = {"exact": 1, "fast": 1, "tracker": 2, "detector": 1, "encoder": 1}

COARSEST_TIME = 2 * 10**9  # nanoseconds, in FAT and zip

# A file's size and time of change; empty if there is no file. An image folder has the sums over
# its frames, then their number and a checksum.
Stamp = list[int]


class Fingerprint(NamedTuple):
    """All that an output depends on.

    Attributes:
        recipe: From `recipe_digest`.
        stamps: Of those inputs that it reads, among "video", "people" and "boxes".
    """

    recipe: str
    stamps: dict[str, Stamp]

    def matches(self, now: "Fingerprint") -> bool:
        is_alike = self.recipe == now.recipe and self.stamps.keys() == now.stamps.keys()
        return is_alike and not self.changed_inputs(now.stamps)

    def is_outdated(self, now: dict[str, Stamp]) -> bool:
        """Whether an input has changed. A missing video or box file may only be out of reach."""
        changed = self.changed_inputs(now)
        return bool(changed and now["video"]) and (changed != ["boxes"] or bool(now["boxes"]))

    def changed_inputs(self, now: dict[str, Stamp]) -> list[str]:
        return [name for name, then in self.stamps.items() if not is_unchanged(then, now[name])]


def recipe_digest(algorithms: Iterable[str], *settings: Any, **others: object) -> str:
    """A digest of the algorithms' revisions, and of the options that differ from their defaults.

    So a new option leaves alone whatever was made before it existed.

    Args:
        settings: Instances of settings classes, or None.
        others: Further values, which count unless they are false.
    """
    values: dict[str, object] = {f"{name} revision": REVISIONS[name] for name in algorithms}
    for group in filter(None, settings):
        values |= changed_fields(group)
    return digest(sorted((values | {name: v for name, v in others.items() if v}).items()))


def changed_fields(settings: Any) -> dict[str, object]:
    pairs = ((field, getattr(settings, field.name)) for field in dataclasses.fields(settings))
    return {field.name: value for field, value in pairs if value != field.default}


def digest(value: object, size: int = 12) -> str:
    """`size` bytes, in hexadecimal, that stand for a text or for a value's `repr`."""
    text = value if isinstance(value, str) else repr(value)
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=size).hexdigest()


def stamps_of(clip: Clip) -> dict[str, Stamp]:
    one_box_file = stamp(clip.box_files[0]) if clip.box_files else []
    return {
        "video": stamp(clip.path),
        "people": stamp(clip.people_file) if clip.people_file else [],
        "boxes": _joint_stamp(clip.box_files) if len(clip.box_files) > 1 else one_box_file,
    }


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 (a hundred thousand Paths cost seconds)
        if stat.S_ISDIR(status.st_mode):
            return _joint_stamp(numbered_images(Path(path)))
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]


def is_unchanged(then: Stamp, now: Stamp) -> bool:
    """Whether two stamps are of the same content, though a copy may have rounded its times."""
    if then == now or not (then and now):
        return then == now
    # tar keeps whole seconds and NTFS tenths of a microsecond. The trailing zeros tell which.
    rounding = math.gcd(now[1], COARSEST_TIME) * (now[2] if len(now) > 2 else 1)
    return then[0] == now[0] and abs(then[1] - now[1]) < rounding and then[2:] in (now[2:], [])


def _joint_stamp(paths: Iterable[Path | str]) -> Stamp:
    files = {Path(path).name: stamp(str(path))[:2] or [0, 0] for path in paths}
    # The sums alone would miss frames that were renamed into another order.
    order = repr([(name, size, time // COARSEST_TIME) for name, (size, time) in files.items()])
    sizes, times = (sum(file[column] for file in files.values()) for column in (0, 1))
    return [sizes, times, len(files), zlib.crc32(order.encode())]
