"""A lane for each target along the whole video, with its keyframes, gaps and doubts."""

import tkinter as tk
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from kcfcli.core.tracking.box import Mark
from kcfcli.core.tracking.review import doubtful
from kcfcli.core.tracking.track import LOST, Track
from kcfcli.core.view.player import Player
from kcfcli.core.view.window import Window, printable, put_image

LANES = 6  # that are shown at once
NAMES, MARGIN, AXIS, LANE, KEY = 145, 10, 20, 20, 5  # pixels
WIDTH, TICK_SPACING = 880, 70  # pixels, at least
PAPER = (255, 255, 255)
# In rising order of urgency, since a pixel that holds several frames shows the most urgent.
NOTHING, SURE, DOUBTED, MISSED = range(4)
INKS = np.array([PAPER, (205, 175, 140), (0, 175, 255), (40, 40, 215)], np.uint8)
THICKNESS = np.array([0, 8, 14, 3])  # pixels; so that they differ by more than colour
LEGEND = "Lanes: blue is sure, amber doubtful, a red line lost; \u25c6 a keyframe, \u25a0 an end."


class Timeline:
    """A click or a drag seeks, and a click on a lane chooses its target."""

    def __init__(self, window: Window, player: Player) -> None:
        self._window, self._player = window, player
        self._length = len(player.frames)
        self._lanes: Mapping[str, Sequence[Mark]] = {}
        self._chosen: str | None = None
        self.top = 0  # the first lane shown
        canvas = self._canvas = tk.Canvas(
            window.root,
            width=min(WIDTH, window.root.winfo_screenwidth()),
            height=AXIS + LANES * LANE,
        )
        canvas.configure(background="white", highlightthickness=0)
        canvas.pack(fill="x")
        self._photo = tk.PhotoImage(master=window.root)
        canvas.create_image(NAMES, AXIS, image=self._photo, anchor="nw")
        self._cursor = canvas.create_line(0, 0, 0, 0, width=2)
        canvas.bind("<ButtonPress-1>", self._press)
        canvas.bind("<B1-Motion>", lambda event: player.seek(self._frame_at(event.x)))
        canvas.bind("<MouseWheel>", lambda event: self._scroll(-1 if event.delta > 0 else 1))
        canvas.bind("<Button-4>", lambda _: self._scroll(-1))
        canvas.bind("<Button-5>", lambda _: self._scroll(1))

    @property
    def width(self) -> int:
        """That of the lanes, in pixels."""
        return max(self._canvas.winfo_width() - NAMES - MARGIN, 1)

    def draw(
        self, lanes: Mapping[str, Sequence[Mark]], tracks: Mapping[str, Track], stale_from: int
    ) -> None:
        """Draw each target's marks and track. What is still to be tracked again is pale."""
        self._lanes, ids, chosen = lanes, list(lanes), self._window.chosen
        if chosen and chosen != self._chosen:
            self.top = min(max(self.top, ids.index(chosen) + 1 - LANES), ids.index(chosen))
        self._chosen = chosen
        self._scroll(0)
        self._canvas.delete("drawn")
        self._draw_axis(len(ids))
        image = np.full((LANES, LANE, self.width, 3), PAPER, np.uint8)
        for row, id in enumerate(ids[self.top : self.top + LANES]):
            if id in tracks:
                image[row] = lane_image(tracks[id], self.width)
            self._draw_marks(id, AXIS + row * LANE + LANE // 2)
        stale = image[:, :, stale_from * self.width // self._length :]
        stale[:] = stale // 4 + 192
        put_image(self._photo, image.reshape(-1, self.width, 3))

    def draw_cursor(self) -> None:
        x = self._x(self._player.number)
        self._canvas.coords(self._cursor, x, AXIS - 6, x, AXIS + LANES * LANE)

    def _draw_axis(self, lanes: int) -> None:
        steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
        step = next(step for step in steps if step * self.width >= TICK_SPACING * self._length)
        for number in range(0, self._length, step):
            x = self._x(number)
            self._canvas.create_line(x, 4, x, AXIS, fill="gray60", tags="drawn")
            self._write(x + 3, AXIS // 2, str(number), "gray35")
        if lanes > LANES:
            self._write(
                4, AXIS // 2, f"{self.top + 1}\u2013{self.top + LANES} of {lanes}", "gray35"
            )

    def _draw_marks(self, id: str, y: int) -> None:
        canvas, marks = self._canvas, self._lanes[id]
        if id == self._chosen:
            lane = 0, y - LANE // 2, NAMES + self.width + MARGIN - 1, y + LANE // 2 - 1
            canvas.create_rectangle(lane, outline="black", tags="drawn")
        colour = "#{2:02x}{1:02x}{0:02x}".format(*self._window.palette.colour(id))
        canvas.create_rectangle(4, y - 5, 14, y + 5, fill=colour, tags="drawn")
        name = f"{id} ({marks[0].label})" if marks[0].label else id
        self._write(19, y, name if len(name) < 16 else name[:14] + "\u2026", "black")
        for x, is_end in {(self._x(mark.frame), mark.status == "lost") for mark in marks}:
            if is_end:
                canvas.create_rectangle(x - 3, y - 4, x + 3, y + 4, fill="black", tags="drawn")
            else:
                corners = x - KEY, y, x, y - KEY - 1, x + KEY, y, x, y + KEY + 1
                canvas.create_polygon(corners, fill="black", outline="white", tags="drawn")

    def _write(self, x: int, y: int, text: str, ink: str) -> None:
        self._canvas.create_text(x, y, text=printable(text), anchor="w", fill=ink, tags="drawn")

    def _x(self, number: int) -> int:
        return NAMES + int((number + 0.5) * self.width / self._length)

    def _frame_at(self, x: int) -> int:
        return (x - NAMES) * self._length // self.width

    def _scroll(self, lanes: int) -> None:
        self.top = max(min(self.top + lanes, len(self._lanes) - LANES), 0)

    def _press(self, event: tk.Event) -> None:
        number, row = self._frame_at(event.x), self.top + (event.y - AXIS) // LANE
        if event.y >= AXIS and row < len(self._lanes):
            id = list(self._lanes)[row]
            self._window.choose(id)
            nearest = min((mark.frame for mark in self._lanes[id]), key=lambda n: abs(n - number))
            number = nearest if abs(self._x(nearest) - event.x) <= KEY else number
        if event.x >= NAMES - KEY:
            self._player.seek(number)


def lane_image(track: Track, width: int) -> np.ndarray:
    """Return a track as a (LANE, width, 3) BGR strip."""
    states = np.select(
        [(track.statuses == LOST) & ~track.given, doubtful(track), track.statuses > LOST],
        [MISSED, DOUBTED, SURE],
    )
    columns = np.maximum.reduceat(states, np.arange(width) * len(track) // width)
    from_middle = np.abs(np.arange(LANE) - (LANE - 1) / 2)[:, np.newaxis]
    return INKS[np.where(from_middle <= THICKNESS[columns] / 2, columns, NOTHING)]
