"""Finding the clips that are links to one another, or copies byte for byte."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kcfcli.core.formats.features.reader import starts_as_features
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.fingerprint import stamp
from kcfcli.core.video.names import numbered_images

START_BYTES = 4096


def find_copies(clips: Sequence[Clip]) -> dict[int, int]:
    """For each clip that has copies, by number, the number of the first of them all."""
    groups = [list(range(len(clips)))]
    for key_of in (_size, _start, _content):  # the cheapest first
        alike = defaultdict(list)
        for group in groups:
            for number in group:
                with suppress(OSError):  # An unreadable clip is reported when its turn comes.
                    if key := key_of(clips[number]):
                        alike[group[0], key].append(number)
        groups = [group for group in alike.values() if len(group) > 1]
    return {number: group[0] for group in groups for number in group}


def _size(clip: Clip) -> object:
    return sum(stamp(clip.path)[:1])


def _start(clip: Clip) -> object:
    """None for a file without trajectories: all of those are alike, and none is a copy."""
    if clip.kind == "features" and not starts_as_features(Path(clip.path)):
        return None
    with _files(clip)[0].open("rb") as file:
        start = file.read(START_BYTES)
    return None if b"'shape': (0," in start else hashlib.sha256(start).digest()


def _content(clip: Clip) -> object:
    digest = hashlib.sha256()
    for path in _files(clip):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


def _files(clip: Clip) -> list[Path]:
    return numbered_images(Path(clip.path)) or [Path(clip.path)]
