"""`kcf score`: a file of tracks against its truth, target by target and frame by frame."""

import logging
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.formats import benchmarks
from kcfcli.core.formats.annotations.entry import NO_BOX
from kcfcli.core.formats.boxes import BoxFile, Track, read_boxes
from kcfcli.core.jobs.pairing import Pair
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.scores import Scores, overlaps, score

HIT = 0.5  # the least overlap at which a box is on a target, for identity F1

log = logging.getLogger(__name__)


class Identity(NamedTuple):
    """The counts behind identity F1 (Ristani et al., 2016)."""

    hits: int
    reported: int
    present: int

    @property
    def f1(self) -> float:
        """2 IDTP / (2 IDTP + IDFP + IDFN)."""
        return 2 * self.hits / max(self.reported + self.present, 1)


class Scored(NamedTuple):
    """A pair's figures for each target, and the counts over all its tracks and true targets."""

    targets: dict[str, tuple[Scores, Identity]]
    whole: Identity
    has_several: bool


def score_pair(pair: Pair, id: str | None = None) -> Scored:
    """Score each target of a result, or the one with `id`."""
    boxes, truth = read_boxes(pair.boxes), read_boxes(pair.truth)
    tracks, truths = boxes.tracks(), truth.tracks()
    if id is not None:
        if id not in tracks:
            raise KcfError(f"{pair.boxes} has no id {id}; its first is {next(iter(tracks))}.")
        tracks = {id: tracks[id]}
        truths = {id: truths[id]} if id in truths else truths
    try:
        if not (boxes.has_frames and truth.has_frames):
            tracks = {id: _lined_up(track, boxes, truth, truths) for id, track in tracks.items()}
        return _score_tracks(pair.name, tracks, truths)
    except KcfError as error:
        raise KcfError(f"{pair.boxes} against {pair.truth}: {error}") from None


def table_of(pairs: Sequence[Scored]) -> list[tuple[str, int, list[float]]]:
    """Return each target's name, frames and figures, and for several a last row named mean.

    As in OTB, a mean is over the tracks. As in MOTChallenge, identity F1 is over all boxes.
    """
    rows = [(name, *figures) for pair in pairs for name, figures in pair.targets.items()]
    has_several = any(pair.has_several for pair in pairs)
    if len(rows) > 1 or has_several:
        frames, *figures = zip(*(scores for _, scores, _ in rows), strict=True)
        whole = Identity(*map(sum, zip(*(pair.whole for pair in pairs), strict=True)))
        rows.append(("mean", Scores(sum(frames), *map(fmean, figures)), whole))
    return [
        (name, scores.frames, [*scores[1:], identity.f1] if has_several else [*scores[1:]])
        for name, scores, identity in rows
    ]


def _lined_up(track: Track, boxes: BoxFile, truth: BoxFile, truths: dict[str, Track]) -> Track:
    """Return a track under the truth's frame numbers, where one of the files has none."""
    true = sorted(set().union(*truths.values()))
    rows = [track[frame] for frame in sorted(track)]
    is_benchmark = truth.path.is_dir() or benchmarks.is_truth(truth.path.name)
    if is_benchmark and len(true) == 1 < len(rows):
        raise KcfError("the truth is a starting box alone, as in a benchmark's test set.")
    is_unbroken = max(track) - min(track) + 1 == len(rows)
    if is_unbroken and len(rows) == len(true) and not (boxes.has_frames and truth.first_frame):
        # Rows without numbers may begin at any frame, as those of a track from -S 299 do.
        return dict(zip(true, rows, strict=True))
    if truth.first_frame is not None and (boxes.has_frames or max(track) >= true[-1]):
        return {frame: row for frame, row in track.items() if true[0] <= frame <= true[-1]} or track
    if boxes.has_frames and max(track) <= true[-1]:
        return track
    raise KcfError(
        f"the track has {len(rows)} rows and the truth {len(true)}; track the frames that the"
        " truth covers (-S, -E), or give both files a frame column."
    )


def _score_tracks(name: str, tracks: dict[str, Track], truths: dict[str, Track]) -> Scored:
    reported = {id: _present(track) for id, track in tracks.items()}
    present = {id: _present(track) for id, track in truths.items()}
    labelled = {frame for track in truths.values() for frame in track}
    if not any(frame + 1 in labelled for frame in labelled):
        # A truth for every nth frame says nothing of the boxes in between.
        for found in reported.values():
            for frame in found.keys() - labelled:
                del found[frame]
    hits = _hits(reported, present)
    matched = _best_matching(hits)
    partners = _partners(name, list(tracks), list(truths), matched)
    if len(partners) < len(truths):
        log.warning(
            "%s has no track for %d of the %d true targets; idf1 counts them as missed.",
            *(name, len(truths) - len(partners), len(truths)),
        )
    targets = {}
    for id, true_id in partners.items():
        shown = name if len(tracks) == 1 else f"{name}:{id}"
        if present[true_id] or len(partners) == 1:
            identity = Identity(hits[id, true_id], len(reported[id]), len(present[true_id]))
            targets[shown] = _score_track(shown, tracks[id], truths[true_id]), identity
    if not targets:
        raise KcfError("no track lies on a true target; give both files the same ids.")
    counts = (sum(map(len, boxes.values())) for boxes in (reported, present))
    whole = Identity(sum(hits[pair] for pair in matched.items()), *counts)
    return Scored(targets, whole, len(truths) > 1)


def _partners(
    name: str, ids: list[str], true_ids: list[str], matched: dict[str, str]
) -> dict[str, str]:
    """Return each track's true target: the one of the same id, or else the one that it follows."""
    if len(ids) == len(true_ids) == 1:
        return {ids[0]: true_ids[0]}
    if len(true_ids) == 1:
        raise KcfError("the truth has one target and the result several; choose one with --id.")
    if set(ids) <= set(true_ids):
        if other := next((id for id in ids if matched.get(id, id) != id), None):
            log.warning(
                "%s: id %s mostly follows the truth's id %s, which only the mean idf1 allows for.",
                *(name, other, matched[other]),
            )
        return {id: id for id in ids}
    log.info("%s: its ids aren't the truth's, so tracks are paired by their overlap.", name)
    return {id: matched[id] for id in ids if id in matched}


def _present(track: Track) -> dict[int, Box]:
    return {frame: entry.box for frame, entry in track.items() if entry.is_present}


def _hits(
    reported: dict[str, dict[int, Box]], present: dict[str, dict[int, Box]]
) -> Counter[tuple[str, str]]:
    """Count the frames in which each track is on each true target."""
    frames: dict[int, tuple[dict[str, Box], dict[str, Box]]] = {}
    for side, tracks in enumerate((reported, present)):
        for id, boxes in tracks.items():
            for frame, box in boxes.items():
                frames.setdefault(frame, ({}, {}))[side][id] = box
    hits: Counter[tuple[str, str]] = Counter()
    for ours, true in frames.values():
        if ours and true:
            ids, true_ids = list(ours), list(true)
            found, wanted = np.array([*ours.values()]), np.array([*true.values()])
            # Only boxes whose left edges are within a width of each other can overlap by half.
            rows, columns = np.nonzero(abs(found[:, :1] - wanted[:, 0]) <= found[:, 2:3])
            on = overlaps(found[rows], wanted[columns]) >= HIT
            hits.update((ids[i], true_ids[j]) for i, j in zip(rows[on], columns[on], strict=True))
    return hits


def _best_matching(hits: Counter[tuple[str, str]]) -> dict[str, str]:
    """Give each track at most one true target, and each of those one track, for the most hits."""
    if len(hits) < 2:
        return dict(hits.keys())
    from scipy.optimize import linear_sum_assignment

    ids, true_ids = (list(dict.fromkeys(side)) for side in zip(*hits, strict=True))
    gains = [[hits[id, true_id] + 1e-6 * (id == true_id) for true_id in true_ids] for id in ids]
    best = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return {ids[i]: true_ids[j] for i, j in best if hits[ids[i], true_ids[j]]}


def _score_track(name: str, track: Track, truth: Track) -> Scores:
    """Lost rows count with their best guess, and a frame missing within the track is a miss."""
    first, last = min(track), max(track)
    frames = [frame for frame in truth if first <= frame <= last]
    if len(frames) < len(truth):
        log.warning("%s covers only %d of the truth's %d frames.", name, len(frames), len(truth))
    return score(
        [track[frame].box if frame in track else NO_BOX for frame in frames],
        [truth[frame].box if truth[frame].is_present else NO_BOX for frame in frames],
    )
