"""The digests under which format version 1 stored features, so that none is extracted again.

They covered every field that the settings then had, and no revision.
"""

import hashlib
import json
import os
from typing import Any

from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.fingerprint import REVISIONS, Stamp, changed_fields, digest

_FIELDS = {
    "start", "end", "length", "pitch", "patch", "cells", "time_cells", "levels", "reseed",
    "stabilize", "keypoints", "max_side", "fps", "model", "every", "threshold",
}  # fmt: skip


def batch_digest(video: Stamp, people: Stamp | None, settings: tuple[Any, ...], own: object) -> str:
    """The digest in the journal.

    Args:
        people: None where the extraction doesn't read person boxes from a file.
        settings: The span, trajectory, sampling and detection settings.
        own: The SHA-256 of a vector's codebook, or the words of a pipe.
    """
    groups = ", ".join(_written_out(group) if group else "None" for group in settings)
    read = False if people is None else tuple(people) or None
    return digest(f"{tuple(video[:2])}({groups}){read}{own!r}{_later_revisions()}")


def cache_digest(clip: Clip, stamps: dict[str, Stamp], trajectories: Any, sampling: Any) -> str:
    """The name of a cache entry."""
    recipe = {"trajectories": _fields(trajectories), "sampling": _fields(sampling)}
    inputs = ((clip.path, stamps["video"]), (clip.people_file, stamps["people"]))
    files = ((os.path.realpath(path).replace(os.sep, "/"), own[:2]) for path, own in inputs if path)
    text = json.dumps(["0.1.0", recipe, *files], default=repr) + _later_revisions()
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _fields(settings: Any) -> dict[str, object]:
    counted = _FIELDS | changed_fields(settings).keys()
    return {name: value for name, value in vars(settings).items() if name in counted}


def _written_out(settings: Any) -> str:
    fields = ", ".join(f"{name}={value!r}" for name, value in _fields(settings).items())
    return f"{type(settings).__name__}({fields})"


def _later_revisions() -> str:
    """Text that spoils every digest, once the algorithms are no longer those of that format."""
    return "".join(name for name in ("exact", "detector", "encoder") if REVISIONS[name] > 1)
