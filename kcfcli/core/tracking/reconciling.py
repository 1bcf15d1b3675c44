"""Decide between what the forward pass and a backward trace say of the same frames."""

import numpy as np

from kcfcli.core.tracking.retracing import Trace
from kcfcli.core.tracking.scores import overlaps
from kcfcli.core.tracking.track import Track

SAME_OBJECT = 0.25  # the overlap of the two passes' boxes
CONTESTED = 4  # frames in which both are sure of different objects
MARGIN, SURE, BETTER = 0.1, 0.8, 0.05
TRACE_TRUST = 0.3
LEAST_HAZARD = 0.02


def reconcile(track: Track, trace: Trace) -> None:
    """Revise a track by one of its traces."""
    if not trace.results:
        return
    first = min(trace.results)
    forward = track.part(first, trace.seed.frame)
    backward = Track(len(forward))
    for number, result in trace.results.items():
        backward[number - first] = result
    if trace.seed.kind == "first":
        forward.adopt(backward, np.arange(len(forward)))
    elif trace.seed.kind == "mark":
        _between_marks(forward, backward, trace)
    elif not _is_link_sound(track, forward, backward, trace):
        piece = track.part(trace.seed.gap.stop, len(track)).pieces()[:1]
        track.disown(trace.seed.gap.stop + np.array(piece, int).ravel())


def _compare(forward: Track, backward: Track) -> tuple[np.ndarray, np.ndarray]:
    """Return in which rows both passes see the same object, and in which two different ones."""
    both = forward.tracked & backward.tracked
    same = np.zeros_like(both)
    same[both] = overlaps(forward.boxes[both], backward.boxes[both]) > SAME_OBJECT
    return same, both & ~same


def _is_link_sound(track: Track, forward: Track, backward: Track, trace: Trace) -> bool:
    """Say whether what was found after a loss is the target, and if so, take over its past.

    One object can't be in two places. If what was found can be traced back to a time when the
    target was being tracked elsewhere, then one of the two was a stranger.
    """
    gap, first = trace.seed.gap, min(trace.results)
    same, different = _compare(forward, backward)
    met = np.flatnonzero(same[: max(gap.start - first, 0)])
    after = np.arange(met[-1] + 1 if len(met) else 0, len(forward))
    contested = after[different[after]]
    if len(contested) >= CONTESTED:
        found = track.scores[gap.stop : trace.seed.frame + 20][
            track.tracked[gap.stop : trace.seed.frame + 20]
        ]
        rival = forward.scores[contested].mean()
        if not len(found) or found.mean() < max(rival - MARGIN, SURE):
            return False
        if found.mean() < rival + BETTER:
            return True
    backward.scores *= track.scores[trace.seed.frame]
    forward.adopt(
        backward,
        after[backward.tracked[after] & ~same[after] & (backward.scores[after] > TRACE_TRUST)],
    )
    return True


def _between_marks(forward: Track, backward: Track, trace: Trace) -> None:
    """Each pass is right at its own mark, and may go wrong once, most likely where it had doubts.

    The chance that it is still right falls with the doubts on its way. If it misses the other
    mark, it has surely gone wrong by then.
    """
    same, _ = _compare(forward, backward)
    ahead = _chances(forward.scores, same)
    back = _chances(backward.scores[::-1], same[::-1])[::-1]
    share = np.linspace(0, 1, len(forward) + 2)[1:-1, None]
    mixed = forward.boxes + share * (backward.boxes - forward.boxes)
    takes_back = backward.tracked & (back > np.where(forward.tracked, ahead, TRACE_TRUST))
    forward.disown(np.flatnonzero(forward.tracked & (ahead < TRACE_TRUST)))
    forward.scores[:], backward.scores[:] = (
        np.minimum(forward.scores, ahead),
        np.minimum(backward.scores, back),
    )
    backward.boxes[same] = mixed[same]
    backward.scores[same] = 1 - (1 - forward.scores[same]) * (1 - backward.scores[same])
    forward.adopt(backward, np.flatnonzero(takes_back | same))


def _chances(scores: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Return the chance that a pass is still right, which is sure up to where both last agree."""
    hazards = LEAST_HAZARD + (1 - scores)
    hazards[: np.flatnonzero(same).max(initial=-1) + 1] = 0
    return 1 - np.cumsum(hazards) / (hazards.sum() + LEAST_HAZARD)
