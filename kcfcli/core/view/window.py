"""A Tk window that shows frames, and lets the user choose a target and drag its box."""

import math
import tkinter as tk
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self

import cv2
import numpy as np

from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.video.resizing import Size, fitted_size, resized
from kcfcli.core.view.dragging import WHOLE, Drag, Grip, Point, grip_at
from kcfcli.core.view.drawing import Palette, draw_results

SCREEN_SHARE = (0.9, 0.75)  # leaves room for the controls, the title and the desktop's bars
MIN_DRAG, REACH, HANDLE = 4, 6, 3  # pixels on the screen; a shorter drag is a click
SHIFT_KEY = 0x1
POINTING = (
    "Click a box, or Tab: choose a target.",
    "Drag: move, resize or draw its box (Shift: always draw).",
    "N: choose none, so that a drag adds a target.",
)


class Window:
    """Frames are scaled to the screen, but boxes are always in the frame's own pixels.

    A drag changes no target but the chosen one.

    Args:
        shape: The size to show the frames at, if the screen has room.
        panel: The height in pixels to leave for more controls than a row or two.

    Attributes:
        ids: The targets that can be chosen.
        chosen: One of them, or None.
        on_drag: Called with each box dragged.
        on_press: Called first, to show what events just before the drag have changed.
        is_open: False once the user has asked to close the window.
    """

    def __init__(
        self, title: str, size: Size, keys: Iterable[str], shape: Size, panel: int = 0
    ) -> None:
        self.root = tk.Tk(className="kcf")
        self.root.title(printable(title))
        self.root.resizable(False, False)
        self.root.protocol("WM_DELETE_WINDOW", self.close)
        # Tk would print a handler's error and carry on.
        self.root.report_callback_exception = self._keep_error
        screen = self.root.winfo_screenwidth(), self.root.winfo_screenheight()
        room = round(screen[0] * SCREEN_SHARE[0]), round(screen[1] * SCREEN_SHARE[1])
        self._shown = fitted_size(shape, (room[0], max(room[1] - panel, room[1] // 2)))
        self._scale = self._shown[0] / size[0], self._shown[1] / size[1]
        self.ids: Sequence[str] = ()
        self.chosen: str | None = None
        self.on_drag: Callable[[Box], None] = lambda box: None
        self.on_press: Callable[[], None] = lambda: None
        self.is_open = True
        self.palette = Palette()
        self._boxes: dict[str, Box] = {}
        self._drag: Drag | None = None
        self._error: BaseException | None = None

        width, height = self._shown
        self._canvas = tk.Canvas(
            self.root, width=width, height=height, highlightthickness=0, cursor="crosshair"
        )
        self._photo = tk.PhotoImage(master=self.root, width=width, height=height)
        self._canvas.create_image(0, 0, image=self._photo, anchor="nw")
        self._canvas.pack(anchor="nw")
        self._canvas.bind("<Motion>", self._hover)
        self._canvas.bind("<ButtonPress-1>", self._press)
        self._canvas.bind("<B1-Motion>", self._move)
        self._canvas.bind("<ButtonRelease-1>", self._release)
        text = "   ".join(key.replace(" ", "\N{NO-BREAK SPACE}") for key in (*POINTING, *keys))
        hints = tk.Label(self.root, text=text, justify="left", anchor="w", width=50)
        hints.configure(foreground="gray35")
        hints.bind("<Configure>", lambda event: hints.configure(wraplength=event.width - 8))
        hints.pack(side="bottom", fill="x", padx=4)
        self._status = tk.Label(self.root, anchor="w", justify="left", width=1)
        self._status.pack(side="bottom", fill="x", padx=4)
        self.bind(lambda: self._choose_next(1), "Tab", "Down")
        self.bind(lambda: self._choose_next(-1), "<PrevWindow>", "Up")  # Shift-Tab
        self.bind(lambda: self.choose(None), "n")
        self.root.focus_force()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.root.destroy()

    @property
    def is_dragging(self) -> bool:
        return self._drag is not None

    @property
    def drag_effect(self) -> str:
        """What a drag would do, in words."""
        return "A drag adds a target." if self.chosen is None else f"A drag corrects {self.chosen}."

    def bind(self, action: Callable[[], object], *keys: str) -> None:
        """Run an action on any of these keys, with Caps Lock too, but not during a drag."""

        def handle(_: tk.Event) -> str:
            if not self.is_dragging:
                action()
            return "break"

        for key in keys:
            modifiers, dash, name = key.rpartition("-")
            for variant in {name, name.upper()} if len(name) == 1 else {name}:
                self.root.bind(f"<{modifiers}{dash}{variant}>", handle)

    def close(self) -> None:
        self.is_open = False

    def choose(self, id: str | None) -> None:
        """Make a target the one that drags change."""
        self.chosen = id
        self._draw_handles()

    def show(self, image: np.ndarray, results: Mapping[str, Result]) -> None:
        """Show a BGR frame with its targets."""
        shown = resized(image, self._shown).copy()
        draw_results(shown, results, self._scale, self.palette)
        put_image(self._photo, shown)
        self._boxes = {id: result.box for id, result in results.items()}
        self._draw_handles()

    def say(self, status: str, is_warning: bool = False) -> None:
        """Set the status, which takes as many lines as it needs. A warning is red."""
        ink, wrap = "red3" if is_warning else "black", self._status.winfo_width() - 8
        self._status.configure(text=printable(status), foreground=ink, wraplength=wrap)

    def handle_events(self) -> None:
        """Redraw, and act on whatever the user has done since the last call."""
        self.root.update()
        if self._error:
            raise self._error

    def _keep_error(self, kind: object, error: BaseException, traceback: object) -> None:
        self._error = error

    def _choose_next(self, step: int) -> None:
        order = [None, *self.ids]
        self.choose(order[(order.index(self.chosen) + step) % len(order)])

    def _point(self, event: tk.Event) -> Point:
        x, y = min(max(event.x, 0), self._shown[0]), min(max(event.y, 0), self._shown[1])
        return x / self._scale[0], y / self._scale[1]

    def _on_screen(self, box: Box) -> list[float]:
        corners = np.array([box[:2], np.add(box[:2], box[2:])]) * self._scale
        return corners.ravel().tolist()

    def _grip(self, id: str | None, point: Point) -> Grip | None:
        box = None if id is None else self._boxes.get(id)
        return box and grip_at(box, point, REACH / self._scale[1])

    def _draw_handles(self) -> None:
        self._canvas.delete("handle")
        if self.chosen in self._boxes:
            left, top, right, bottom = self._on_screen(self._boxes[self.chosen])
            for x, y in (left, top), (right, top), (left, bottom), (right, bottom):
                square = x - HANDLE, y - HANDLE, x + HANDLE, y + HANDLE
                self._canvas.create_rectangle(square, fill="white", tags="handle")

    def _hover(self, event: tk.Event) -> None:
        grip = None if int(event.state) & SHIFT_KEY else self._grip(self.chosen, self._point(event))
        cursor = "crosshair" if grip is None else "fleur" if grip == WHOLE else "sizing"
        self._canvas.configure(cursor=cursor)

    def _press(self, event: tk.Event) -> None:
        self.on_press()
        point = self._point(event)
        grip = None if int(event.state) & SHIFT_KEY else self._grip(self.chosen, point)
        box = self._boxes.get(self.chosen or "")
        self._drag = Drag(box, grip, point) if box and grip else Drag.drawing(point)

    def _move(self, event: tk.Event) -> None:
        if self._drag:
            left, top, right, bottom = self._on_screen(self._drag.box_at(self._point(event)))
            self._canvas.delete("band")
            self._canvas.create_rectangle(left, top, right, bottom, outline="yellow", tags="band")
            name = printable(self.chosen or "new target")
            self._canvas.create_text(left, top, text=name, anchor="sw", fill="yellow", tags="band")

    def _release(self, event: tk.Event) -> None:
        drag, point, self._drag = self._drag, self._point(event), None
        self._canvas.delete("band")
        if drag is None:
            return
        box, distance = drag.box_at(point), math.dist(point, drag.anchor) * self._scale[1]
        if min(box.w * self._scale[0], box.h * self._scale[1]) >= MIN_DRAG and distance > 1.5:
            self.on_drag(box)
        elif distance < MIN_DRAG:
            under = (id for id in self._boxes if self._grip(id, point))
            self.choose(min(under, key=lambda id: math.prod(self._boxes[id][2:]), default=None))


def put_image(photo: tk.PhotoImage, image: np.ndarray) -> None:
    """Replace the contents of a Tk image by a BGR array."""
    photo.configure(data=cv2.imencode(".ppm", image)[1].tobytes())


def printable(text: str) -> str:
    """Return text without the stand-ins for bytes that aren't UTF-8, which Tk refuses."""
    return text.encode(errors="replace").decode()
