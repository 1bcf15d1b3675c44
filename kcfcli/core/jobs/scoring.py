"""`kcf score`: pairing tracks with their truth, file by file and frame by frame."""

import logging
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path, PurePath
from statistics import fmean
from typing import NamedTuple

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.boxes import NO_BOX, Track, read_boxes
from kcfcli.core.tracking.scores import Scores, score
from kcfcli.core.video.names import VIDEO_SUFFIXES

# Endings of file names, the telling ones first.
BOX_ENDINGS = ((".boxes.csv", ".boxes.txt"), (".csv", ".txt"))
TRUTH_ENDINGS = (
    (".truth.txt", ".truth.csv", "/groundtruth_rect.txt", "/groundtruth.txt"),
    (".txt", ".csv"),
)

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


def pair_files(boxes: Path, truth: Path) -> list[Pair]:
    """Pair two files, or each result in a folder with the truth whose path ends most like its."""
    if boxes.is_dir() and truth.is_file():
        raise OptionError(f"{boxes} is a folder and {truth} a file; give a folder of truth too.")
    if not truth.is_dir():
        return [Pair(boxes.name, boxes, truth)]
    results = _sequences(boxes, BOX_ENDINGS[0]) or _sequences(boxes, BOX_ENDINGS[1])
    if not results:
        raise KcfError(f"{boxes} is not a .csv or .txt box file, or a folder with one; give one.")
    candidates: dict[str, list[tuple[int, PurePath, Path]]] = {}
    for rank, endings in enumerate(TRUTH_ENDINGS):
        for sequence, path in _sequences(truth, endings):
            candidates.setdefault(sequence.name, []).append((rank, sequence, path))

    pairs, unpaired = [], []
    root = boxes.resolve() if boxes.is_dir() else boxes.parent.resolve()
    roots = (root, truth.resolve())
    matches = [_best_truth(*each, candidates.get(each[0].name, []), roots) for each in results]
    # a/clip's truth isn't for b/clip too, which has none of its own.
    closest = {match.truth: match.shared for match in sorted(filter(None, matches))}
    # Nor is clip's truth for b/clip, where other pairs show that the trees line up more closely.
    spare = min((match.spare for match in matches if match), default=0)
    for (sequence, path), match in zip(results, matches, strict=True):
        if match and (match.shared, match.spare) == (closest[match.truth], spare):
            pairs.append(Pair(sequence.relative_to(root).as_posix(), path, match.truth))
        else:
            unpaired.append(path)
    if not pairs:
        name = results[0][0].name
        raise KcfError(
            f"{truth} has no truth for {unpaired[0]}; name it {name}.truth.txt, {name}.txt or"
            f" {name}/groundtruth_rect.txt, under the same subfolders."
        )
    if unpaired:
        log.warning("%d results have no truth, such as %s.", len(unpaired), unpaired[0])
    used = {pair.truth for pair in pairs}
    unused = [path for _, path in _sequences(truth, TRUTH_ENDINGS[0]) if path not in used]
    if unused and boxes.is_dir():
        log.warning("%d true tracks have no result, such as %s.", len(unused), unused[0])
    return pairs


def score_pair(pair: Pair, id: str | None = None) -> Iterator[tuple[str, Scores]]:
    """Yield a name and scores for each target. Several targets are paired by their ids."""
    tracks, truths = read_boxes(pair.boxes).tracks(), read_boxes(pair.truth).tracks()
    if id is not None:
        if id not in tracks:
            raise KcfError(f"{pair.boxes} has no id {id}; its first is {next(iter(tracks))}.")
        tracks = {id: tracks[id]}
    if len(tracks) == len(truths) == 1:
        truths = dict(zip(tracks, truths.values(), strict=True))
    if missing := [id for id in tracks if id not in truths]:
        raise KcfError(
            f"{pair.truth} has no target with id {missing[0]}, as {pair.boxes} has; choose one"
            " target with --id, or give the truth the same ids."
        )
    for id, track in tracks.items():
        name = pair.name if len(tracks) == 1 else f"{pair.name}:{id}"
        try:
            yield name, _score_track(name, track, truths[id])
        except KcfError as error:
            raise KcfError(f"{pair.boxes} against {pair.truth}: {error}") from None


def mean_of(scores: Sequence[Scores]) -> Scores:
    """Return the total of the frames and, as in OTB, each figure's mean over the tracks."""
    frames, *figures = zip(*scores, strict=True)
    return Scores(sum(frames), *map(fmean, figures))


def _score_track(name: str, track: Track, truth: Track) -> Scores:
    """Lost rows count with their best guess, and a frame missing within the track is a miss."""
    first, last = min(track), max(track)
    if not (_is_numbered(track) and _is_numbered(truth)) and len(track) == len(truth):
        # Rows without numbers may begin at any frame, as the truth of OTB's David does.
        return score(*([boxes[frame].box for frame in sorted(boxes)] for boxes in (track, truth)))
    if not _is_numbered(track) or (not _is_numbered(truth) and last >= len(truth)):
        raise KcfError(
            f"the track has {len(track)} rows and the truth {len(truth)}; track the frames that"
            " the truth covers (-S, -E), or give both files a frame column."
        )
    frames = [frame for frame in truth if first <= frame <= last]
    if len(frames) < len(truth):
        log.warning("%s covers only %d of the truth's %d frames.", name, len(frames), len(truth))
    return score(
        [track[frame].box if frame in track else NO_BOX for frame in frames],
        [NO_BOX if truth[frame].lost else truth[frame].box for frame in frames],
    )


def _is_numbered(track: Track) -> bool:
    return next(iter(track.values())).frame is not None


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
        if shared >= min(depths) and not path.samefile(result):
            ranked.append(((rank, -shared), _Match(shared, max(max(depths) - shared, 0), path)))
    ranked.sort()
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
        first, second = (match.truth for _, match in ranked[:2])
        raise KcfError(f"{result} could go with {first} or {second}; name one of them.")
    return ranked[0][1] if ranked else None
