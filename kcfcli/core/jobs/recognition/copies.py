"""Finding the clips that are links to one another, or copies byte for byte."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kcfcli.core.formats.features.reader import starts_as_features
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.video.names import numbered_images

START_BYTES = 4096


def find_copies(clips: Sequence[Clip]) -> dict[int, object]:
    """A key for each clip that has copies, by number. Copies of one another have the same key."""
    keys: dict[int, object] = dict.fromkeys(range(len(clips)))
    for key_of in (_start, _content):  # Only clips that start alike are read whole.
        found = {}
        for number in keys:
            with suppress(OSError):  # An unreadable clip is reported when its turn comes.
                found[number] = key_of(clips[number])
        counts = Counter(found.values())
        keys = {number: key for number, key in found.items() if key and counts[key] > 1}
    return keys


def _start(clip: Clip) -> object:
    """None for a file without trajectories: all of those are alike, and none is a copy."""
    if clip.kind == "features" and not starts_as_features(Path(clip.path)):
        return None
    with (first := _files(clip)[0]).open("rb") as file:
        start = file.read(START_BYTES)
    return (first.stat().st_size, hash(start)) if start and b"'shape': (0," not in start else None


def _content(clip: Clip) -> object:
    digest = hashlib.sha256()
    for path in _files(clip):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


def _files(clip: Clip) -> list[Path]:
    return numbered_images(Path(clip.path)) or [Path(clip.path)]
