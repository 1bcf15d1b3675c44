"""The last steps of hindsight: drop what is doubtful, smooth the boxes, and fill short gaps."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from kcfcli.core.tracking.camera import Similarity
from kcfcli.core.tracking.scores import overlaps
from kcfcli.core.tracking.track import INTERPOLATED, LOST, TRACKED, Track, stretches

UNLIKELY = 0.6  # a score; a wrong box costs the user more than a missing one
GLIMPSE, GLIMPSE_REACH = 4, 10  # Fewer tracked frames than this, within so many, are chance.
SAME_BOX = 0.8  # an overlap
SIZE_SIGMA, SCORE_SIGMA = 3.0, 4.0  # frames
SCORE_LEAD = 3  # frames; the evidence of a mistake comes after it
MARKS_REACH = 60  # frames from the marks, at which their sides count as much as the track's
LONGEST_GAP, LONGEST_AT_EDGE = 25, 3  # frames; at the edge, the target has probably been outside
END_DOUBT, END_FRAMES = 0.4, 4  # of the score in the last frame before a loss, and its reach
GAP_DOUBT = 0.02  # of the score, for each frame into a gap


def finish(
    tracks: Mapping[str, Track], cameras: Sequence[Similarity], size: tuple[int, int]
) -> None:
    """Revise all tracks, given the camera's motion into each frame and the frames' size."""
    for track in tracks.values():
        _smooth(track)
        track.disown(np.flatnonzero(track.tracked & (track.scores < UNLIKELY)))
    _separate(list(tracks.values()))
    for track in tracks.values():
        near = _weighted(track.tracked, np.ones(2 * GLIMPSE_REACH + 1), "constant")
        track.disown(np.flatnonzero(track.tracked & (near < GLIMPSE)))
        for before, after in pairwise(stretches(track.statuses > LOST)):
            _fill(track, before.stop - 1, after.start, cameras, size)
        _doubt_ends(track)
        _heed_marks(track)
        _clip(track, size)


def _weighted(
    values: np.ndarray, weights: np.ndarray, padding: Literal["constant", "edge"]
) -> np.ndarray:
    return np.correlate(np.pad(values, len(weights) // 2, padding), weights)


def _blurred(values: np.ndarray, sigma: float, lead: int = 0) -> np.ndarray:
    reach = int(3 * sigma) + lead
    bell = np.exp(-0.5 * ((np.arange(-reach, reach + 1) - lead) / sigma) ** 2)
    return _weighted(values, bell / bell.sum(), "edge")


def _smooth(track: Track) -> None:
    """Average out the jitter of the sides and of the score."""
    for piece in track.pieces():
        part = track.part(piece.start, piece.stop)
        sides = np.exp([_blurred(side, SIZE_SIGMA) for side in np.log(part.boxes[:, 2:].T)]).T
        _resize(part, ~part.given, sides[~part.given])
        part.scores[~part.given] = _blurred(part.scores, SCORE_SIGMA, SCORE_LEAD)[~part.given]


def _resize(track: Track, rows: np.ndarray, sides: np.ndarray) -> None:
    track.boxes[rows, :2] += (track.boxes[rows, 2:] - sides) / 2
    track.boxes[rows, 2:] = sides


def _separate(tracks: Sequence[Track]) -> None:
    """Where the two passes have put two targets on one object, leave it to the surer one.

    Two that start so are the user's own word.
    """
    starts = [int(track.given.argmax()) for track in tracks]
    for number in range(len(tracks[0]) if len(tracks) > 1 else 0):
        seen = [k for k, track in enumerate(tracks) if track.statuses[number] == TRACKED]
        boxes = np.array([tracks[k].boxes[number] for k in seen]).reshape(-1, 4)
        for i, j in np.argwhere(np.triu(overlaps(boxes[:, None], boxes) > SAME_BOX, 1)).tolist():
            first, second = tracks[seen[i]], tracks[seen[j]]
            start = starts[seen[i]]
            if (
                not second.given[start]
                or overlaps(first.boxes[start], second.boxes[start]) <= SAME_BOX
            ):
                min(second, first, key=lambda track: track.scores[number]).disown(
                    np.array([number])
                )


def _fill(
    track: Track, before: int, after: int, cameras: Sequence[Similarity], size: tuple[int, int]
) -> None:
    """Join two rows by a straight line, plus the camera's own departure from one."""
    gap, ends = slice(before + 1, after), track.boxes[[before, after]]
    at_edge = ((ends[:, :2] < 1) | (ends[:, :2] + ends[:, 2:] > np.subtract(size, 1))).any(axis=1)
    length = after - before - 1
    if length > (LONGEST_AT_EDGE if at_edge.all() else LONGEST_GAP) or track.given[gap].any():
        return
    steps = np.arange(1, length + 2)
    boxes = ends[0] + (steps / steps[-1])[:, None] * (ends[1] - ends[0])
    centres = (boxes[:, :2] + boxes[:, 2:] / 2) @ (1, 1j)
    shifts = np.cumsum([cameras[before + 1 + k].shift_at(point) for k, point in enumerate(centres)])
    shake = shifts - steps / steps[-1] * shifts[-1]
    boxes[:, :2] += np.column_stack([shake.real, shake.imag])
    track.boxes[gap], track.statuses[gap] = boxes[:-1], INTERPOLATED
    depth = np.minimum(steps, steps[-1] - steps)[:-1]
    track.scores[gap] = track.scores[[before, after]].min() * (1 - GAP_DOUBT * depth)


def _doubt_ends(track: Track) -> None:
    """A target is lost some frames after its box has begun to leave it."""
    for stretch in stretches(track.statuses > LOST):
        if stretch.stop < len(track) and not track.given[stretch.stop]:
            rows = np.array(stretch)[~track.given[stretch]]
            track.scores[rows] *= 1 - END_DOUBT * np.exp((rows + 1 - stretch.stop) / END_FRAMES)


def _heed_marks(track: Track) -> None:
    """Between two marks, draw the sides towards those that the marks alone would give."""
    for before, after in pairwise(np.flatnonzero(track.given).tolist()):
        if after - before > 1 and LOST not in track.statuses[[before, after]]:
            rows = before + 1 + np.flatnonzero(track.statuses[before + 1 : after] > LOST)
            share = ((rows - before) / (after - before))[:, None]
            marked = track.boxes[before, 2:] ** (1 - share) * track.boxes[after, 2:] ** share
            weight = 1 / (1 + (after - before) * share * (1 - share) / MARKS_REACH)
            _resize(track, rows, track.boxes[rows, 2:] ** (1 - weight) * marked**weight)


def _clip(track: Track, size: tuple[int, int]) -> None:
    """Cut the boxes to the frame, and leave at least a pixel of each."""
    rows = (track.statuses > LOST) & ~track.given
    near, far = track.boxes[rows, :2], track.boxes[rows, :2] + track.boxes[rows, 2:]
    near = np.clip(near, 0, np.subtract(size, 1))
    track.boxes[rows] = np.hstack([near, np.clip(far, near + 1, size) - near])
