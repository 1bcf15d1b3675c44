"""A Tk window that shows frames and lets the user drag boxes on them."""

import tkinter as tk
from collections.abc import Callable, Iterable, Mapping
from typing import Self

import cv2
import numpy as np

from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.video.resizing import Size, fitted_size, resized
from kcfcli.core.view.drawing import Palette, draw_results

SCREEN_SHARE = (0.9, 0.75)  # leaves room for the controls, the title and the desktop's bars
MIN_DRAG = 4  # pixels on the screen; anything less is a click
SHIFT_KEY = 0x1


class Window:
    """Frames are scaled down to the screen, but boxes are always in the frame's own pixels.

    Args:
        shape: The frames' size in square pixels, if theirs are not.

    Attributes:
        on_drag: Called with each box dragged, and whether Shift was held.
        is_open: False once the user has asked to close the window.
    """

    def __init__(
        self, title: str, size: Size, keys: Iterable[str], shape: Size | None = None
    ) -> None:
        self.root = tk.Tk(className="kcf")
        self.root.title(title.encode(errors="replace").decode())
        self.root.resizable(False, False)
        self.root.protocol("WM_DELETE_WINDOW", self.close)
        # Tk would print a handler's error and carry on.
        self.root.report_callback_exception = self._keep_error
        screen = self.root.winfo_screenwidth(), self.root.winfo_screenheight()
        room = round(screen[0] * SCREEN_SHARE[0]), round(screen[1] * SCREEN_SHARE[1])
        self._shown = fitted_size(shape or size, room)
        self._scale = self._shown[0] / size[0], self._shown[1] / size[1]
        self.on_drag: Callable[[Box, bool], None] = lambda box, shift: None
        self.is_open = True
        self._palette = Palette()
        self._anchor: tuple[int, int] | None = None
        self._error: BaseException | None = None

        width, height = self._shown
        self._canvas = tk.Canvas(
            self.root, width=width, height=height, highlightthickness=0, cursor="crosshair"
        )
        self._photo = tk.PhotoImage(master=self.root, width=width, height=height)
        self._canvas.create_image(0, 0, image=self._photo, anchor="nw")
        self._band = self._canvas.create_rectangle(0, 0, 0, 0, outline="yellow", state="hidden")
        self._canvas.pack(anchor="nw")
        self._canvas.bind("<ButtonPress-1>", self._press)
        self._canvas.bind("<B1-Motion>", self._move)
        self._canvas.bind("<ButtonRelease-1>", self._release)
        text = "   ".join(key.replace(" ", "\N{NO-BREAK SPACE}") for key in keys)
        hints = tk.Label(self.root, text=text, wraplength=max(width, 420), justify="left")
        hints.configure(foreground="gray35")
        hints.pack(side="bottom", anchor="w", padx=4)
        self._status = tk.Label(self.root, anchor="w", width=1)
        self._status.pack(side="bottom", fill="x", padx=4)
        self.root.focus_force()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.root.destroy()

    @property
    def is_dragging(self) -> bool:
        return self._anchor is not None

    def bind(self, action: Callable[[], object], *keys: str) -> None:
        """Run an action on any of these keys."""
        for key in keys:
            self.root.bind(f"<{key}>", lambda _: action())

    def close(self) -> None:
        self.is_open = False

    def show(self, image: np.ndarray, results: Mapping[str, Result]) -> None:
        """Show a BGR frame with its targets."""
        shown = resized(image, self._shown).copy()
        draw_results(shown, results, self._scale, self._palette)
        self._photo.configure(data=cv2.imencode(".ppm", shown)[1].tobytes())

    def say(self, status: str) -> None:
        self._status.configure(text=status.encode(errors="replace").decode())

    def handle_events(self) -> None:
        """Redraw, and act on whatever the user has done since the last call."""
        self.root.update()
        if self._error:
            raise self._error

    def _keep_error(self, kind: object, error: BaseException, traceback: object) -> None:
        self._error = error

    def _point(self, event: tk.Event) -> tuple[int, int]:
        return min(max(event.x, 0), self._shown[0]), min(max(event.y, 0), self._shown[1])

    def _press(self, event: tk.Event) -> None:
        self._anchor = self._point(event)

    def _move(self, event: tk.Event) -> None:
        if self._anchor:
            self._canvas.coords(self._band, *self._anchor, *self._point(event))
            self._canvas.itemconfigure(self._band, state="normal")

    def _release(self, event: tk.Event) -> None:
        if self._anchor is None:
            return
        self._canvas.itemconfigure(self._band, state="hidden")
        ends = np.array([self._anchor, self._point(event)])
        corner, size, self._anchor = ends.min(axis=0), np.ptp(ends, axis=0), None
        if size.min() >= MIN_DRAG:
            # Rounded as the command prints it, so that the printed --bbox repeats the run.
            box = Box(*np.round([*corner / self._scale, *size / self._scale], 1).tolist())
            self.on_drag(box, bool(int(event.state) & SHIFT_KEY))
