"""A window's buttons, each with its key, and a line on which to ask for text."""

import tkinter as tk
from collections.abc import Callable, Iterable
from typing import NamedTuple

from kcfcli.core.view.window import Window, printable

COLUMNS = 5


class Command(NamedTuple):
    """Something to do, with the text of its button and Tk's names of its keys."""

    text: str
    action: Callable[[], object]
    keys: tuple[str, ...]


class Controls:
    """A question takes the place of the buttons until it is answered."""

    def __init__(self, window: Window, commands: Iterable[Command]) -> None:
        self._root = window.root
        self._buttons = tk.Frame(window.root)
        self._buttons.pack(fill="x")
        for index, (text, action, keys) in enumerate(commands):
            button = tk.Button(self._buttons, text=text, command=action, takefocus=False)
            button.configure(padx=4, pady=1)
            button.grid(row=index // COLUMNS, column=index % COLUMNS, sticky="ew")
            self._buttons.columnconfigure(index % COLUMNS, weight=1)
            window.bind(action, *keys)
        self._line = tk.Frame(self._buttons)
        self._question, self._entry = tk.Label(self._line), tk.Entry(self._line)
        self._question.pack(side="left", padx=4)
        tk.Label(self._line, text="Enter: done.  Esc: cancel.").pack(side="right", padx=4)
        self._entry.pack(side="left", fill="x", expand=True)
        self._entry.bindtags((str(self._entry), "Entry"))  # Typing must not run commands.
        self._entry.bind("<Escape>", lambda _: self.dismiss())
        for key in ("<Return>", "<KP_Enter>"):
            self._entry.bind(key, self._answer)
        self._take: Callable[[str], object] = str

    def ask(self, question: str, answer: str, take: Callable[[str], object]) -> None:
        """Offer an answer to edit, and call `take` with it when the user presses Enter."""
        self._take = take
        self._question.configure(text=printable(question))
        self._entry.delete(0, "end")
        self._entry.insert(0, printable(answer))
        self._entry.select_range(0, "end")
        self._line.place(relwidth=1, relheight=1)
        self._line.update_idletasks()  # It can't take the keys before it is on the screen.
        self._entry.focus_set()

    def dismiss(self) -> None:
        """Take back the question, if there is one."""
        if self._line.place_info():
            self._root.focus_set()
            self._line.place_forget()

    def _answer(self, _: tk.Event) -> None:
        self.dismiss()
        self._take(" ".join(self._entry.get().split()))
