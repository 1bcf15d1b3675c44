"""`kcf score`: which file of results goes with which truth."""

import logging
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path, PurePath
from typing import NamedTuple

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats import benchmarks
from kcfcli.core.formats.annotations import mot
from kcfcli.core.formats.annotations.reading import open_boxes
from kcfcli.core.formats.atomic import identity
from kcfcli.core.video.names import VIDEO_SUFFIXES

# Endings of file names, the telling ones first.
BOX_ENDINGS = ((".boxes.csv", ".boxes.txt"), (".csv", ".txt"))
TRUTH_ENDINGS = ((".truth.txt", ".truth.csv", f"/{mot.TRUTH}"), (".txt", ".csv"))

log = logging.getLogger(__name__)


class Pair(NamedTuple):
    name: str
    boxes: Path
    truth: Path


class _Match(NamedTuple):
    """A result's truth.

    Attributes:
        shared: How many last parts their paths have in common.
        spare: How many folders one of them has beyond those, within its tree.
    """

    shared: int
    spare: int
    truth: Path


def pair_files(boxes: Path, truth: Path) -> tuple[list[Pair], list[KcfError]]:
    """Pair two files, or each result in a folder with the truth whose path ends most like its.

    Also return the error of each result that has two such truths.
    """
    if boxes.is_dir() and truth.is_file() and not _holds_boxes(boxes):
        raise OptionError(f"{boxes} is a folder and {truth} a file; give a folder of truth too.")
    if not truth.is_dir() or (boxes.is_file() and _is_one_truth(truth)):
        return [Pair(boxes.name, boxes, truth)], []
    results = _sequences(boxes, BOX_ENDINGS[0]) or _sequences(boxes, BOX_ENDINGS[1])
    if not results:
        raise KcfError(f"{boxes} is not a .csv or .txt box file, or a folder with one; give one.")
    candidates: dict[str, list[tuple[int, PurePath, Path]]] = {}
    telling = [*_sequences(truth, TRUTH_ENDINGS[0]), *_benchmark_sequences(truth)]
    for rank, found in enumerate([telling, _sequences(truth, TRUTH_ENDINGS[1])]):
        for sequence, path in found:
            candidates.setdefault(sequence.name, []).append((rank, sequence, path))

    pairs, unpaired = [], []
    root = boxes.resolve() if boxes.is_dir() else boxes.parent.resolve()
    roots = (root, truth.resolve())
    matches, errors = {}, []
    for sequence, path in results:
        try:
            matches[sequence, path] = _best_truth(
                sequence, path, candidates.get(sequence.name, []), roots
            )
        except KcfError as error:
            errors.append(error)
    # a/clip's truth isn't for b/clip too, which has none of its own.
    closest = {match.truth: match.shared for match in sorted(filter(None, matches.values()))}
    # Nor is clip's truth for b/clip, where other pairs show that the trees line up more closely.
    spare = min((match.spare for match in matches.values() if match), default=0)
    for (sequence, path), match in matches.items():
        if match and (match.shared, match.spare) == (closest[match.truth], spare):
            pairs.append(Pair(sequence.relative_to(root).as_posix(), path, match.truth))
        else:
            unpaired.append(path)
    if not pairs and not errors:
        if boxes.is_file() and _holds_boxes(truth):
            return [Pair(boxes.name, boxes, truth)], []
        name = results[0][0].name
        raise KcfError(
            f"{truth} has no truth for {unpaired[0]}; name it {name}.truth.txt, {name}.txt or"
            f" {name}/groundtruth_rect.txt, under the same subfolders."
        )
    if unpaired:
        log.warning("%d results have no truth, such as %s.", len(unpaired), unpaired[0])
    # A folder with numbered files of truth may be used whole, or file by file.
    used = {pair.truth for pair in pairs}
    used |= {path.parent for path in used if benchmarks.is_truth(path.name)}
    unused = [
        path for _, path in telling if path not in used and not benchmarks.is_truth(path.name)
    ]
    if unused and boxes.is_dir():
        log.warning("%d true tracks have no result, such as %s.", len(unused), unused[0])
    return pairs, errors


def _is_one_truth(folder: Path) -> bool:
    """Whether a folder is the truth of one video, so that a result's name doesn't matter."""
    return bool(benchmarks.truth_files(folder)) or (folder / mot.TRUTH).is_file()


def _holds_boxes(folder: Path) -> bool:
    """Whether a folder can be read as one file of boxes, as a training set can."""
    try:
        return bool(open_boxes(folder))
    except KcfError:
        return False


def _benchmark_sequences(tree: Path) -> Iterator[tuple[PurePath, Path]]:
    """Yield each sequence's folder. Toolkits also name its second target NAME-2, .2 or _2."""
    files = (path for path in tree.rglob("[Gg]round*") if benchmarks.is_truth(path.name))
    for folder in sorted({path.parent for path in files}):
        sequence = tree.resolve() / folder.relative_to(tree)
        yield sequence, folder
        for id, path in benchmarks.truth_files(folder).items():
            for mark in "-._" * bool(id):
                yield sequence.with_name(sequence.name + mark + id), path


def _sequences(place: Path, endings: tuple[str, ...]) -> list[tuple[PurePath, Path]]:
    """Return each file with one of the endings, after its full path without that or a video's."""
    root = place if place.is_dir() else place.parent
    found = []
    for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
        full = (root.resolve() / path.relative_to(root)).as_posix()
        ending = next(filter(full.lower().endswith, endings), None)
        if ending and not path.name.startswith(".") and path.is_file():
            sequence = PurePath(full[: -len(ending)])
            if sequence.suffix.lower() in VIDEO_SUFFIXES:
                sequence = sequence.with_suffix("")
            found.append((sequence, path))
    return found


def _best_truth(
    sequence: PurePath,
    result: Path,
    candidates: list[tuple[int, PurePath, Path]],
    roots: tuple[Path, Path],
) -> _Match | None:
    """Return a result's truth. Below their `roots`, one's path must be the end of the other's."""
    ranked = []
    for rank, other, path in candidates:
        parts = zip(reversed(sequence.parts), reversed(other.parts), strict=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], parts))
        depths = len(sequence.parts) - len(roots[0].parts), len(other.parts) - len(roots[1].parts)
        if shared >= min(depths) and identity(path) != identity(result):
            ranked.append(((rank, -shared), _Match(shared, max(max(depths) - shared, 0), path)))
    ranked.sort()
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
        first, second = (match.truth for _, match in ranked[:2])
        raise KcfError(f"{result} could go with {first} or {second}; name one of them.")
    return ranked[0][1] if ranked else None
