"""How a group has its trackers do their work in a frame: here, or in other processes."""

from collections.abc import Callable, Sequence
from typing import Any

Call = tuple[Any, tuple[Any, ...]]  # a tracker, and its own arguments
Dispatch = Callable[[str, Any, Sequence[Call]], list[Any]]


def in_turn(method: str, shared: Any, calls: Sequence[Call]) -> list[Any]:
    """Return `tracker.method(shared, *arguments)` for each call."""
    return [getattr(tracker, method)(shared, *arguments) for tracker, arguments in calls]
