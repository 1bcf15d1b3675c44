"""Driving a real window with real pointer and key events."""

import subprocess
from contextlib import contextmanager

import numpy as np

from tests.running import start, wait_until


class User:
    """Someone at the window of a running `kcf`."""

    def __init__(self, process, screen, purpose):
        self.process, self._screen = process, screen
        self.find(purpose)

    def find(self, purpose):
        def window():
            assert self.process.poll() is None, self.process.stderr.read()
            return self._xdotool("search", "--onlyvisible", "--name", f"kcf {purpose}")

        self._window = wait_until(window)
        self._xdotool("windowfocus", "--sync", self._window)

    def press(self, *keys):
        # With no window manager, keys go to the window under the pointer.
        self._xdotool("mousemove", "--window", self._window, 1, 1, "key", *keys)

    def drag(self, box, holding=None):
        x, y, w, h = np.round(box).astype(int)
        move = ["mousemove", "--window", self._window]
        drag = [*move, x, y + h, "mousedown", 1, *move, x + w, y, "mouseup", 1]
        self._xdotool(*(["keydown", holding, *drag, "keyup", holding] if holding else drag))

    def click(self, x, y):
        self._xdotool("mousemove", "--window", self._window, round(x), round(y), "click", 1)

    def type(self, text):
        self._xdotool("type", text)
        self.press("Return")

    def result(self, status=0):
        rows, messages = self.process.communicate(timeout=90)
        assert self.process.returncode == status, messages
        return rows, messages

    def _xdotool(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(
            command, env=self._screen, capture_output=True, text=True
        ).stdout.strip()


@contextmanager
def using(screen, *arguments, command="track", setup=""):
    purpose = "edit" if command == "edit" else "select" if "--select" in arguments else "show"
    with start(command, *arguments, env=screen, setup=setup) as process:
        try:
            yield User(process, screen, purpose)
        finally:
            process.kill()
