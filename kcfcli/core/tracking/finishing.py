"""The last steps of hindsight: drop glimpses, smooth the boxes, and fill short gaps."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from kcfcli.core.tracking.camera import Similarity
from kcfcli.core.tracking.track import INTERPOLATED, LOST, Track, stretches

LONGEST_GAP = 25  # frames
GLIMPSE = 4  # frames
DOUBTFUL = 0.3
SIZE_SIGMA = 3.0  # frames
LEAD, SCORE_SIGMA, SCORE_LEAD, HEED = 0, 4, 3, 60
AT_EDGE = 1.0  # pixels


def finish(
    tracks: Mapping[str, Track], cameras: Sequence[Similarity], size: tuple[int, int]
) -> None:
    """Revise all tracks, given the camera's motion into each frame and the frames' size."""
    for track in tracks.values():
        _drop_doubts(track)
        _smooth(track)
        _heed_marks(track)
        for before, after in pairwise(stretches(track.statuses > LOST)):
            _fill(track, before.stop - 1, after.start, cameras, size)


def _drop_doubts(track: Track) -> None:
    track.disown(np.flatnonzero(track.tracked & (track.scores < DOUBTFUL)))
    near = np.convolve(track.tracked, np.ones(2 * 10 + 1))[10:-10]
    track.disown(np.flatnonzero(track.tracked & (near < GLIMPSE)))


def _smooth(track: Track) -> None:
    """Average out the jitter of the sides, in place, around each box's centre."""
    for piece in track.pieces():
        part = track.part(piece.start, piece.stop)
        centres = part.boxes[:, :2] + part.boxes[:, 2:] / 2
        sides = np.exp(_blurred(np.log(part.boxes[:, 2:]), SIZE_SIGMA, LEAD))
        part.boxes[~part.given] = np.hstack([centres - sides / 2, sides])[~part.given]
        part.scores[~part.given] = _blurred(part.scores[:, None], SCORE_SIGMA, SCORE_LEAD)[
            ~part.given, 0
        ]


def _blurred(values: np.ndarray, sigma: float, lead: int) -> np.ndarray:
    reach = int(3 * sigma + lead)
    bell = np.exp(-0.5 * ((np.arange(-reach, reach + 1) + lead) / sigma) ** 2)
    padded = np.pad(values, ((reach, reach), (0, 0)), "edge")
    return np.column_stack([np.convolve(column, bell / bell.sum(), "valid") for column in padded.T])


def _heed_marks(track: Track) -> None:
    """Between two marks, draw the sides towards those that the marks alone would give."""
    for before, after in pairwise(np.flatnonzero(track.given).tolist()):
        if after - before > 1 and LOST not in track.statuses[[before, after]]:
            boxes, sides = track.boxes[before + 1 : after], np.log(track.boxes[[before, after], 2:])
            steps = np.arange(1, after - before)[:, None]
            share = steps / (after - before)
            weight = 1 / (1 + steps * (1 - share) / HEED)
            change = boxes[:, 2:] * np.expm1(
                weight * (sides[0] + share * (sides[1] - sides[0]) - np.log(boxes[:, 2:]))
            )
            boxes += np.hstack([-change / 2, change])


def _fill(
    track: Track, before: int, after: int, cameras: Sequence[Similarity], size: tuple[int, int]
) -> None:
    """Join two rows by a straight line, plus the camera's own departure from one."""
    gap = slice(before + 1, after)
    ends = track.boxes[[before, after]]
    at_edge = (
        (ends[:, :2] < AT_EDGE) | (ends[:, :2] + ends[:, 2:] > np.subtract(size, AT_EDGE))
    ).any(axis=1)
    if after - before - 1 > (3 if at_edge.all() else LONGEST_GAP) or track.given[gap].any():
        return
    share = np.linspace(0, 1, after - before + 1)[1:]
    boxes = ends[0] + share[:, None] * (ends[1] - ends[0])
    centres = boxes[:, 0] + boxes[:, 2] / 2 + 1j * (boxes[:, 1] + boxes[:, 3] / 2)
    shifts = np.cumsum(
        [cameras[before + 1 + k].shift_at(centre) for k, centre in enumerate(centres)]
    )
    shake = shifts - share * shifts[-1]
    boxes[:, 0] += shake.real
    boxes[:, 1] += shake.imag
    track.boxes[gap], track.statuses[gap] = boxes[:-1], INTERPOLATED
    track.scores[gap] = track.scores[[before, after]].min()
