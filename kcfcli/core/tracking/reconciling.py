"""Decide between what the forward pass and a backward trace say of the same frames."""

import numpy as np

from kcfcli.core.tracking.retracing import Trace
from kcfcli.core.tracking.scores import overlaps
from kcfcli.core.tracking.track import Track

SAME_OBJECT = 0.25  # the overlap of the two passes' boxes
CONTESTED = 4  # frames in which the two follow different objects, before that counts
JUDGED = 30  # frames of what was found again, whose mean score may speak for it
MARGIN = 0.04  # by which it must be better or worse than that of the contested frames
LIKELY = 0.3  # the least chance at which a pass is believed
LEAST_HAZARD = 0.02  # of going wrong in a frame, where one with the score 0 has 1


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
        _between_marks(forward, backward)
    else:
        gap = trace.seed.gap
        _across_gap(forward, backward, max(gap.start - first, 0), track.part(gap.stop, len(track)))


def _compare(forward: Track, backward: Track) -> tuple[np.ndarray, np.ndarray]:
    """Return in which rows both passes see the same object, and in which two different ones."""
    both = forward.tracked & backward.tracked
    same = np.zeros_like(both)
    same[both] = overlaps(forward.boxes[both], backward.boxes[both]) > SAME_OBJECT
    return same, both & ~same


def _across_gap(forward: Track, backward: Track, lost_at: int, rest: Track) -> None:
    """Check what was found after a loss, at the start of `rest`, and take over its past.

    One object can't be in two places. If what was found can be traced back to a time when the
    target was being tracked elsewhere, then one was a stranger, or else the trace has slipped.
    """
    if not (len(rest) and rest.tracked[0]):
        return
    piece = np.array(rest.pieces()[0])
    found = max(rest.scores[piece[:JUDGED]].mean(), rest.scores[piece].mean())
    same, different = _compare(forward, backward)
    rows = np.arange(np.flatnonzero(same[:lost_at]).max(initial=-1) + 1, len(forward))
    if different[rows].sum() >= CONTESTED:
        is_unbroken = backward.tracked[rows[different[rows]][-1] :].all()
        rival = forward.scores[rows[different[rows]]].mean()
        if is_unbroken and found < rival - MARGIN:
            rest.disown(piece)
            return
        if found < rival + MARGIN:
            return
    backward.scores *= found
    is_new = backward.tracked & ~same & (backward.scores > LIKELY)
    forward.adopt(backward, rows[is_new[rows]])


def _between_marks(forward: Track, backward: Track) -> None:
    """Take each frame from the pass that is likelier to be right there, or from both."""
    same, _ = _compare(forward, backward)
    ahead = _chances(forward.scores, same)
    back = _chances(backward.scores[::-1], same[::-1])[::-1]
    takes_back = backward.tracked & (back > np.where(forward.tracked, ahead, LIKELY))
    forward.disown(np.flatnonzero(forward.tracked & (ahead < LIKELY)))
    np.minimum(forward.scores, ahead, out=forward.scores)
    np.minimum(backward.scores, back, out=backward.scores)
    share = np.linspace(0, 1, len(forward) + 2)[1:-1, None]
    backward.boxes[same] = (forward.boxes + share * (backward.boxes - forward.boxes))[same]
    backward.scores[same] = 1 - ((1 - forward.scores) * (1 - backward.scores))[same]
    forward.adopt(backward, np.flatnonzero(takes_back | same))


def _chances(scores: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Return the chance that a pass is still right in each frame after its own mark.

    It is right as long as the other pass agrees. After that it goes wrong before the other mark,
    most likely where it had doubts: `chance = 1 - hazard so far / all hazard`.
    """
    hazards = LEAST_HAZARD + (1 - scores)
    hazards[: np.flatnonzero(same).max(initial=-1) + 1] = 0
    return 1 - np.cumsum(hazards) / (hazards.sum() + LEAST_HAZARD)
