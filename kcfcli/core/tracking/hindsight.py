"""Track a video that can be read again, so that later frames may undo earlier decisions.

A forward pass follows all targets. A backward pass then retraces each one from its later marks and
from wherever it was found again. Where the two passes differ, the evidence decides.
"""

from collections.abc import Sequence

from kcfcli.core.tracking.box import Mark
from kcfcli.core.tracking.crowd import Map
from kcfcli.core.tracking.finishing import finish
from kcfcli.core.tracking.footage import Footage
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.reconciling import reconcile
from kcfcli.core.tracking.recording import Recording
from kcfcli.core.tracking.retracing import WARM_UP, find_seeds, retrace
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.tracking.targets import Targets
from kcfcli.core.tracking.track import Track


def follow(
    footage: Footage, marks: Sequence[Mark], settings: TrackerSettings, each: Map = map
) -> dict[str, Track]:
    """Return every target's track, in the order of their starts."""
    targets, recording = Targets(marks, settings), Recording()
    first = min(mark.frame for mark in marks)
    if settings.has_hindsight:  # A look ahead, so that the background is known from the start.
        for _, frame in footage.backward(first + WARM_UP, first + 1):
            targets.group.update(Pixels.of(frame), {})
    for number, frame in footage.forward(first):
        results = targets.update(number, frame, each)
        recording.add(number, results, targets.arrivals, targets.group.camera)
    tracks = recording.tracks(marks)
    seeds = find_seeds(tracks, recording.arrivals, settings)
    for trace in retrace(footage, tracks, seeds, settings, each):
        reconcile(tracks[trace.seed.id], trace)
    if settings.has_hindsight:
        finish(tracks, recording.cameras, footage.size)
    return tracks
