"""Finding the clip that each row of labels names."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.labels import Label
from kcfcli.core.jobs.batch.discovery import absolute
from kcfcli.core.jobs.recognition.clips import Clip, video_name


def match_labels(
    rows: list[Label], folder: Path, clips: dict[str, Clip]
) -> tuple[dict[str, list[Label]], list[str]]:
    """The rows of each clip that has any, and the paths that match none."""
    own = Path(absolute(folder)).name
    exact: dict[str, set[str]] = defaultdict(set)
    loose: dict[str, set[str]] = defaultdict(set)
    elsewhere: dict[str, set[str]] = defaultdict(set)  # from outside the folder, or by name alone
    for name, clip in clips.items():
        for path in (name, video_name(name), _without_suffix(video_name(name))):
            exact[path].add(name)
            loose[_loose(path)].add(name)
            for other in (f"{own}/{path}", clip.video.path.removesuffix(name) + path):
                elsewhere[_loose(other.replace("\\", "/"))].add(name)
            elsewhere[_loose(PurePosixPath(path).name)].add(name)

    found: dict[str, list[Label]] = defaultdict(list)
    missing = []
    for row in rows:
        path = PurePosixPath(row.path.replace("\\", "/")).as_posix()
        names = exact.get(row.path) or exact.get(path)
        names = names or loose.get(_loose(path)) or elsewhere.get(_loose(path))
        # A feature file may have taken its video's name less the suffix.
        derived = exact.get(video_name(path)) or exact.get(_without_suffix(path), set())
        names = names or {name for name in derived if clips[name].kind != "video"}
        if len(names) > 1:
            raise KcfError(f"{row.place}: {row.path} may be {' or '.join(sorted(names)[:2])}.")
        if not names:
            missing.append(row.path)
        for name in names:
            _check_agreement(row, found[name])
            found[name].append(row)
    return found, list(dict.fromkeys(missing))


def _check_agreement(row: Label, earlier: list[Label]) -> None:
    for other in earlier:
        crossed = row.split == other.split and row.part != other.part
        if crossed or (row.label, row.group) != (other.label, other.group):
            raise KcfError(
                f"{row.place}: {row.path} has another label, group or split in {other.place};"
                " keep one row for each clip."
            )


def _loose(path: str) -> str:
    """Windows ignores case, and macOS may store an accent apart from its letter."""
    return unicodedata.normalize("NFC", path).casefold()


def _without_suffix(path: str) -> str:
    return re.sub(r"\.\w{1,5}(\.gz)?$", "", path)
