"""`kcf edit`: checking and correcting tracks, which follow the keyframes as these change."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.retracking import Retracker
from kcfcli.core.tracking.review import frames_to_check
from kcfcli.core.view.controls import Command, Controls
from kcfcli.core.view.keyframes import Change, Keyframes
from kcfcli.core.view.player import MOVING, Player
from kcfcli.core.view.timeline import LEGEND, Timeline
from kcfcli.core.view.window import Window

KEYS = (*MOVING, "[ ]: keyframes.", "G: go to a frame.", "Q: quit.", LEGEND)
PANEL = 150  # pixels
REDRAW = 0.2  # seconds between drawings of the timeline while tracking runs
WARNING_TIME = 6  # seconds


class Editor:
    """Joins the user's commands to the keyframes, and shows what is tracked from them."""

    def __init__(
        self, window: Window, player: Player, keyframes: Keyframes, retracker: Retracker
    ) -> None:
        self._window, self._player = window, player
        self._keyframes, self._retracker = keyframes, retracker
        self._timeline = Timeline(window, player)
        self._controls = Controls(window, self._commands())
        self._warning, self._warned_until = "", 0.0
        self._drawn: tuple[object, ...] = ()
        self._revision, self._redraw_at = -1, 0.0
        window.on_press, window.on_drag = self._draw, self._place
        window.bind(partial(self._go_to_doubt, -1), "Shift-d")
        window.bind(self._for_chosen(partial(self._go_to_keyframe, -1)), "bracketleft")
        window.bind(self._for_chosen(partial(self._go_to_keyframe, 1)), "bracketright")
        window.bind(lambda: self._controls.ask("Go to frame:", "", self._go_to), "g")
        window.bind(window.close, "q")

    def run(self) -> None:
        """Work until the user closes the window."""
        self._follow()
        while self._window.is_open:
            self._draw()
            self._player.run_once()

    def _commands(self) -> list[Command]:
        chosen, keyframes = self._for_chosen, self._keyframes
        redo = "Control-y", "Control-Shift-z", "Mod1-Shift-z"  # Mod1 is a Mac's Command.
        return [
            Command("Next doubt (D)", partial(self._go_to_doubt, 1), ("d",)),
            Command("Keep box (K)", chosen(self._keep), ("k",)),
            Command("End here (E)", chosen(self._end), ("e",)),
            Command("Delete keyframe (Del)", chosen(self._unkey), ("Delete", "BackSpace")),
            Command(
                "Undo (Ctrl-Z)",
                partial(self._revisit, keyframes.undo, "undo"),
                ("Control-z", "Mod1-z"),
            ),
            Command("New target (N)", partial(self._window.choose, None), ("Escape",)),
            Command("Rename (R)", chosen(self._ask_name, or_newest=True), ("r",)),
            Command("Class (C)", chosen(self._ask_class, or_newest=True), ("c",)),
            Command("Delete target (X)", chosen(keyframes.delete), ("x",)),
            Command("Redo (Ctrl-Y)", partial(self._revisit, keyframes.redo, "redo"), redo),
        ]

    def _for_chosen(
        self, action: Callable[[str], object], *, or_newest: bool = False
    ) -> Callable[[], None]:
        """A new target isn't chosen, so that the next drag adds another; but it can be named."""

        def act() -> None:
            with self._acting():
                id = self._window.chosen
                if id is None and or_newest:
                    id = next(reversed(self._keyframes.by_id), None)
                if id is None:
                    raise OptionError("Choose a target first: click its box or its lane.")
                action(id)

        return act

    @contextmanager
    def _acting(self) -> Iterator[None]:
        """Track again after a change, or show why it was refused."""
        marks, self._warned_until = self._keyframes.marks, 0
        self._controls.dismiss()
        try:
            yield
        except KcfError as error:
            self._warning, self._warned_until = str(error), time.monotonic() + WARNING_TIME
        if self._keyframes.marks is not marks:
            self._follow()

    def _follow(self) -> None:
        self._retracker.follow(self._keyframes.marks)
        self._window.ids = list(self._keyframes.by_id)
        if self._window.chosen not in self._window.ids:
            self._window.choose(None)

    def _place(self, box: Box) -> None:
        with self._acting():
            self._keyframes.place(self._window.chosen, self._player.number, box)

    def _keep(self, id: str) -> None:
        if not (result := self._results().get(id)):
            raise OptionError(f"{id} has no box in this frame; drag one.")
        self._keyframes.place(id, self._player.number, result.box)

    def _end(self, id: str) -> None:
        self._keyframes.end(id, self._player.number)

    def _unkey(self, id: str) -> None:
        self._keyframes.delete_keyframe(id, self._player.number)

    def _ask_name(self, id: str) -> None:
        def rename(name: str) -> None:
            with self._acting():
                self._keyframes.rename(id, name)
                self._window.palette.pass_on(id, name)
                if self._window.chosen == id:
                    self._window.choose(name)

        self._controls.ask(f"Name of {id}:", id, rename)

    def _ask_class(self, id: str) -> None:
        def classify(label: str) -> None:
            with self._acting():
                self._keyframes.classify(id, label)

        self._controls.ask(f"Class of {id}:", self._keyframes.by_id[id][0].label, classify)

    def _revisit(self, step: Callable[[], Change | None], verb: str) -> None:
        """Undo or redo, and go to where it happens."""
        with self._acting():
            if not (change := step()):
                raise OptionError(f"There is nothing to {verb}.")
            self._window.choose(change.id)
            if change.frame is not None:
                self._player.seek(change.frame)

    def _go_to(self, text: str) -> None:
        with self._acting():
            if not (text.isdecimal() and len(text) < 20):
                raise OptionError(f"{text!r} is not a frame's number.")
            self._player.seek(int(text))

    def _go_to_keyframe(self, direction: int, id: str) -> None:
        frames = [mark.frame for mark in self._keyframes.by_id[id]][::direction]
        here = self._player.number
        self._player.seek(next((n for n in frames if (n - here) * direction > 0), here))

    def _go_to_doubt(self, direction: int) -> None:
        """Go to the next doubt of any target, in order of frame and then lane, and choose it."""
        ids, chosen, tracks = self._window.ids, self._window.chosen, self._retracker.tracks
        here = self._player.number, -direction * len(ids) if chosen is None else ids.index(chosen)
        doubts = sorted(
            (frame, lane)
            for lane, id in enumerate(ids)
            for frame in (frames_to_check(tracks[id]) if id in tracks else ())
            if frame < self._retracker.stale_from
        )
        ahead = [each for each in doubts if (each > here if direction > 0 else each < here)]
        with self._acting():
            if not ahead:
                side = "after" if direction > 0 else "before"
                until = "" if self._retracker.is_settled else " yet; tracking goes on"
                raise OptionError(f"There is no doubt {side} this frame{until}.")
            frame, lane = ahead[::direction][0]
            self._player.seek(frame)
            self._window.choose(ids[lane])

    def _results(self) -> dict[str, Result]:
        """Return the targets in the present frame, but for those that the user has ended."""
        number, tracks = self._player.number, self._retracker.tracks
        rows = ((id, track[number], track.given[number]) for id, track in tracks.items())
        return {id: row for id, row, given in rows if row and not (given and row.status == "lost")}

    def _draw(self) -> None:
        retracker, timeline, now = self._retracker, self._timeline, time.monotonic()
        view = self._keyframes.marks, self._window.chosen, timeline.top, timeline.width
        if view != self._drawn or (retracker.revision != self._revision and now > self._redraw_at):
            self._drawn, self._revision, self._redraw_at = view, retracker.revision, now + REDRAW
            timeline.draw(self._keyframes.by_id, retracker.tracks, retracker.stale_from)
        timeline.draw_cursor()
        results = self._results()
        self._player.show(results)
        if now < self._warned_until:
            self._window.say(self._warning, is_warning=True)
        else:
            parts = self._player.place, self._describe(results), self._window.drag_effect
            self._window.say("  ".join(filter(None, [*parts, self._progress()])))

    def _describe(self, results: dict[str, Result]) -> str:
        id, number = self._window.chosen, self._player.number
        if id is None:
            return ""
        if any(mark.frame == number for mark in self._keyframes.by_id[id]):
            return f"{id}: keyframe." if id in results else f"{id}: ends here."
        result = results.get(id)
        return f"{id}: {result.status}, {result.score:.2f}." if result else f"{id}: absent."

    def _progress(self) -> str:
        retracker = self._retracker
        if retracker.is_settled:
            return "Saved and tracked." if self._keyframes.marks else ""
        if retracker.checking is not None:
            return f"Saved; checking back at {retracker.checking}\u2026"
        return f"Saved; tracking at {min(retracker.stale_from, self._player.frames[-1])}\u2026"
