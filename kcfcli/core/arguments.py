"""The arguments of Python callers, which may be NumPy numbers or of the wrong type."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from kcfcli.core.errors import KcfError, OptionError

Settings = TypeVar("Settings")
_WANTED = {bool: "True or False", int: "a whole number", float: "a number", str: "a string"}
_KEYWORDS = {
    "-S": "start", "-E": "end", "-H": "people", "-L": "length", "-W": "pitch", "-N": "patch",
    "-s": "cells", "-t": "time_cells", "-A": "levels", "-I": "reseed", "-C": "cost",
    "-K": "gaussians", "--seed": "random_state", "--jobs": "n_jobs",
    "--no-stabilize": "stabilize=False",
}  # fmt: skip
# A flag stands alone, which the dashes in a file's name don't. Its field may follow in brackets.
_FLAG = re.compile(r"(?<![^\s(])(-[A-Za-z]|--[a-z][a-z-]+)(?: \(\w+\))?(?=[.,;)]*(?:\s|$))")


def plain(name: str, value: Any, hint: Any) -> Any:
    """Return a value as the built-in type that `hint` allows, or raise OptionError."""
    allowed = get_args(hint) or (hint,)
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and float not in allowed:
        value = int(value)  # as in a row of a DataFrame
    if type(value) is int and bool in allowed and value in (0, 1):
        value = bool(value)
    wanted = [_WANTED[kind] for kind in allowed if kind in _WANTED]
    if not wanted or type(value) in allowed or (type(value) is int and float in allowed):
        return value
    if isinstance(value, str) and str in allowed:
        return str(value)
    raise OptionError(f"{name} is {value!r:.60}; give {' or '.join(wanted)}.")


def checked_path(name: str, path: Any) -> Path:
    """Return a caller's path, or raise OptionError."""
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"{name} is {path!r:.60}; give a path.")
    if "\0" in (text := os.fsdecode(path)):
        raise OptionError(f"{text!r:.60} is not a path; give the name of a file.")
    return Path(text)


def plain_fields(settings: type, fields: dict[str, Any]) -> dict[str, Any]:
    """Return keyword arguments as `plain` values for the fields of a settings class."""
    hints = get_type_hints(settings)
    if unknown := next((name for name in fields if name not in hints), None):
        raise OptionError(f"There is no option {unknown}; choose from {', '.join(hints)}.")
    return {name: plain(name, value, hints[name]) for name, value in fields.items()}


def make(settings: type[Settings], **fields: Any) -> Settings:
    """Return an instance of a settings class, from a caller's arguments."""
    return settings(**plain_fields(settings, fields))


def as_keywords(message: str) -> str:
    """Return a message with each of the command line's flags as the keyword that Python takes."""

    def keyword(found: re.Match[str]) -> str:
        name = found[1][2:].replace("-", "_") if found[1].startswith("--") else None
        return f"`{name}`" if (name := _KEYWORDS.get(found[1], name)) else found[0]

    return _FLAG.sub(keyword, message)


@contextmanager
def naming_keywords() -> Iterator[None]:
    """Reword errors for a Python caller. This also serves as a decorator."""
    try:
        yield
    except KcfError as error:
        error.args = (as_keywords(str(error)),)
        raise
