"""`--select`: choosing targets by dragging boxes on any frames."""

import tkinter as tk

from kcfcli.core.tracking.box import Box, Mark, Result
from kcfcli.core.view.keyframes import Keyframes
from kcfcli.core.view.player import MOVING, Player
from kcfcli.core.view.window import Window

KEYS = (*MOVING, "Backspace: undo.", "Enter: track.", "Esc: cancel.")


class Picker:
    """Each box dragged is a keyframe in the frame then shown."""

    def __init__(self, window: Window, player: Player, is_live: bool) -> None:
        self._window, self._player, self._is_live = window, player, is_live
        self.keyframes = Keyframes()
        self._is_confirmed, self._slid_to = False, player.number

        controls = tk.Frame(window.root)
        controls.pack(fill="x")
        for text, action in (("Track", self._confirm), ("Undo", self._undo)):
            tk.Button(controls, text=text, command=action, takefocus=False).pack(side="right")
        self._slider = tk.Scale(controls, from_=player.frames[0], to=player.frames[-1])
        self._slider.configure(orient="horizontal", showvalue=False, takefocus=False)
        self._slider.configure(command=self._slide)
        if len(player.frames) > 1:
            self._slider.pack(side="left", fill="x", expand=True, padx=4)
        window.on_press, window.on_drag = self._draw, self._place
        window.bind(self._undo, "BackSpace", "Control-z", "u")
        window.bind(self._confirm, "Return", "KP_Enter")
        window.bind(window.close, "Escape", "q")

    def pick(self) -> list[Mark]:
        """Return the boxes confirmed, or none if the user cancels."""
        while self._window.is_open and not self._is_confirmed:
            self._draw()
            self._player.run_once()
        return list(self.keyframes.marks) if self._is_confirmed else []

    def _slide(self, value: str) -> None:
        if int(value) != self._slid_to:
            self._player.seek(int(value))

    def _place(self, box: Box) -> None:
        self.keyframes.place(self._window.chosen, self._player.number, box)
        self._window.ids = list(self.keyframes.by_id)

    def _undo(self) -> None:
        if (change := self.keyframes.undo()) and change.frame is not None:
            self._player.seek(change.frame)
            self._window.ids = list(self.keyframes.by_id)
            self._window.choose(None)

    def _confirm(self) -> None:
        self._is_confirmed = bool(self.keyframes.marks)

    def _draw(self) -> None:
        marks, number = self.keyframes.marks, self._player.number
        self._slid_to = number  # The slider also calls back when it is set.
        self._slider.set(number)
        self._player.show({m.id: Result(m.box, 1, "tracked") for m in marks if m.frame == number})
        targets = ", ".join(f"{mark.id} at frame {mark.frame}" for mark in marks)
        place = "Live." if self._is_live else self._player.place
        self._window.say(f"{place}  {self._window.drag_effect}  Boxes: {targets or 'none yet'}.")
