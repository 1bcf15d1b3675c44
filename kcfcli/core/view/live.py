"""`--show`: the tracking played as it happens, open to correction."""

import time
from collections import deque
from collections.abc import Iterable
from functools import partial

from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.targets import Targets
from kcfcli.core.video.source import Picture
from kcfcli.core.view.keyframes import unused_id
from kcfcli.core.view.player import POLL
from kcfcli.core.view.window import Window

KEYS = ("Space: pause.", "\u2192: one frame.", "q: stop and keep the rows.")
LONGEST_PAUSE = 1.0  # seconds for which a gap in the timestamps is played
RATE_FRAMES = 30  # over which the rate shown is measured


class LiveView:
    """Steers a job from a window.

    Args:
        period: Seconds from one frame to the next where they have no times, or 0 for no wait.
        ids: The ids that marks will use, which a new target must not take.
        can_add: False makes every drag a correction, for an output that holds one target.
    """

    def __init__(self, window: Window, period: float, ids: Iterable[str], can_add: bool) -> None:
        self._window, self._period, self._can_add = window, period, can_add
        window.ids = self._ids = list(dict.fromkeys(ids))
        window.choose(self._ids[0] if len(self._ids) == 1 else None)
        self._is_paused = self._is_stepping = False
        self._due = 0.0
        self._time: float | None = None
        self._shown_at: deque[float] = deque(maxlen=RATE_FRAMES)
        window.bind(self._toggle_pause, "space")
        window.bind(self._step, "Right")
        window.bind(window.close, "q", "Escape")

    def steer(self, picture: Picture, results: dict[str, Result], targets: Targets) -> bool:
        """Show a frame until the next is due, applying drags to it. Return False to stop."""
        self._shown_at.append(time.perf_counter())
        period, last_time, self._time = self._period, self._time, picture.time
        if period and last_time is not None and picture.time is not None:
            period = min(picture.time - last_time, max(period, LONGEST_PAUSE))
        self._due = max(self._due + period, self._shown_at[-1])
        self._is_stepping = False
        self._window.show(picture.bgr, results)
        self._window.on_drag = partial(self._place, picture, results, targets)
        while True:
            self._window.say(self._status(picture, results))
            self._window.handle_events()
            is_held = self._window.is_dragging or (self._is_paused and not self._is_stepping)
            wait = POLL if is_held else self._due - time.perf_counter()
            if is_held:
                self._shown_at.clear()
            if not self._window.is_open or wait <= 0:
                return self._window.is_open
            time.sleep(min(wait, POLL))

    def _toggle_pause(self) -> None:
        self._is_paused = not self._is_paused

    def _step(self) -> None:
        self._is_paused = self._is_stepping = True

    def _place(
        self, picture: Picture, results: dict[str, Result], targets: Targets, box: Box
    ) -> None:
        if self._window.chosen is None and (self._can_add or not self._ids):
            self._ids.append(id := unused_id(self._ids))
        else:
            id = self._window.chosen or self._ids[0]
        results[id] = targets.place(id, picture.bgr, box)
        self._window.show(picture.bgr, results)

    def _status(self, picture: Picture, results: dict[str, Result]) -> str:
        parts = [f"Frame {picture.number}"]
        if self._is_paused:
            parts.append("paused")
        elif len(self._shown_at) > 1:
            seconds = self._shown_at[-1] - self._shown_at[0]
            parts.append(f"{(len(self._shown_at) - 1) / seconds:.0f} frames/s")
        if self._can_add:
            parts.append(self._window.drag_effect)
        parts += [f"{id}: {result.status} {result.score:.2f}" for id, result in results.items()]
        return "   ".join(parts)
