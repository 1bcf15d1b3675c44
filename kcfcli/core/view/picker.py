"""`--select`: choosing targets by dragging boxes on any frames."""

import time
import tkinter as tk
from collections.abc import Callable

import numpy as np

from kcfcli.core.tracking.box import Box, Mark, Result
from kcfcli.core.view.window import Window

KEYS = (
    "Drag: add a target.",
    "\u2190 \u2192: one frame (ten with Shift).",
    "Backspace: undo.",
    "Enter: track.",
    "Esc: cancel.",
)
POLL = 0.01  # seconds


class Picker:
    """Each box dragged is a new target that starts at the frame then shown.

    Args:
        frames: The frames that can be chosen.
        image_at: Gives a frame by number.
        is_live: Ask for the frame again and again, until a drag freezes it.
    """

    def __init__(
        self, window: Window, frames: range, image_at: Callable[[int], np.ndarray], is_live: bool
    ) -> None:
        self._window, self._frames, self._image_at = window, frames, image_at
        self._is_live = is_live
        self._marks: list[Mark] = []
        self._is_confirmed = False
        self._wanted = tk.IntVar(window.root, frames[0])
        self._number, self._image = frames[0], image_at(frames[0])

        controls = tk.Frame(window.root)
        controls.pack(fill="x")
        for text, action in (("Track", self._confirm), ("Undo", self._undo)):
            tk.Button(controls, text=text, command=action, takefocus=False).pack(side="right")
        if len(frames) > 1:
            slider = tk.Scale(controls, variable=self._wanted, from_=frames[0], to=frames[-1])
            slider.configure(orient="horizontal", showvalue=False, takefocus=False)
            slider.pack(side="left", fill="x", expand=True, padx=4)
        window.on_drag = self._add
        window.bind(lambda: self._step(-1), "Left")
        window.bind(lambda: self._step(1), "Right")
        window.bind(lambda: self._step(-10), "Shift-Left")
        window.bind(lambda: self._step(10), "Shift-Right")
        window.bind(self._undo, "BackSpace", "Control-z", "u")
        window.bind(self._confirm, "Return", "KP_Enter")
        window.bind(window.close, "Escape", "q")

    def pick(self, first: int) -> list[Mark]:
        """Open on frame `first`, and return the boxes confirmed, or none if the user cancels."""
        self._wanted.set(first)
        self._draw()
        while self._window.is_open and not self._is_confirmed:
            self._window.handle_events()
            # Fetched here, so that a scrub decodes only the frame that it has reached.
            is_playing = self._is_live and not self._marks and not self._window.is_dragging
            if is_playing or self._wanted.get() != self._number:
                self._fetch()
            time.sleep(POLL)
        return self._marks if self._is_confirmed else []

    def _fetch(self) -> None:
        self._number = self._wanted.get()
        self._image = self._image_at(self._number)
        self._draw()

    def _step(self, frames: int) -> None:
        self._wanted.set(min(max(self._wanted.get() + frames, self._frames[0]), self._frames[-1]))

    def _add(self, box: Box, shift: bool) -> None:
        self._marks.append(Mark(str(len(self._marks) + 1), self._wanted.get(), box))
        self._draw()

    def _undo(self) -> None:
        if self._marks:
            self._wanted.set(self._marks.pop().frame)
            self._draw()

    def _confirm(self) -> None:
        self._is_confirmed = bool(self._marks)

    def _draw(self) -> None:
        here = {m.id: Result(m.box, 1, "tracked") for m in self._marks if m.frame == self._number}
        self._window.show(self._image, here)
        targets = ", ".join(f"{mark.id} at frame {mark.frame}" for mark in self._marks)
        place = "Live" if self._is_live else f"Frame {self._number} of 0\u2013{self._frames[-1]}"
        self._window.say(f"{place}.  " + (f"Targets: {targets}." if targets else "No target yet."))
