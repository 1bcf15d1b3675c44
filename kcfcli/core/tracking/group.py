"""Trackers in the same frames, by either method."""

from collections.abc import Mapping
from typing import Protocol

from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.camera import Similarity
from kcfcli.core.tracking.classic import Classic
from kcfcli.core.tracking.crowd import Crowd
from kcfcli.core.tracking.dispatch import Dispatch, in_turn
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.settings import TrackerSettings


class Group(Protocol):
    """Follows targets through the frames that it is given, forward or backward in time."""

    @property
    def camera(self) -> Similarity:
        """The camera's motion into the frame of the last `update`, as far as it is known."""

    def update(
        self, pixels: Pixels, given: Mapping[str, Box], each: Dispatch = in_turn
    ) -> dict[str, Result]:
        """Go on to a frame, in which some boxes are known, and return every member's result."""

    def place(self, id: str, pixels: Pixels, box: Box) -> None:
        """Start or correct a member in the frame of the last `update`."""

    def remove(self, id: str) -> None:
        """Stop following a target, if it is a member."""


def new_group(settings: TrackerSettings) -> Group:
    """Return a group with no member, for the method in the settings."""
    return Loners(settings) if settings.method == "classic" else Crowd()


class Loners:
    """Classic trackers, which know nothing of each other."""

    camera = Similarity()

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings = settings
        self._members: dict[str, Classic] = {}

    def update(
        self, pixels: Pixels, given: Mapping[str, Box], each: Dispatch = in_turn
    ) -> dict[str, Result]:
        results = each("update", pixels, [(member, ()) for member in self._members.values()])
        return dict(zip(self._members, results, strict=True))

    def place(self, id: str, pixels: Pixels, box: Box) -> None:
        self._members[id] = Classic(pixels, box, self._settings)

    def remove(self, id: str) -> None:
        self._members.pop(id, None)
