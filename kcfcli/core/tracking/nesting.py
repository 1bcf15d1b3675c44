"""Targets that are part of one another, such as a face and its person, and so don't compete."""

from collections.abc import Callable, Mapping

from kcfcli.core.tracking.box import Box

WITHIN = 0.8  # the least share of a part's box in its whole's, when either is given
APART = 0.4  # the share at which they have gone separate ways


class Nesting:
    """The pairs of a part and its whole."""

    def __init__(self) -> None:
        self._pairs: set[frozenset[str]] = set()

    def introduce(self, id: str, box: Box, other: str, theirs: Box) -> None:
        """Compare a given box with another's. It is drawn on what can be seen, not behind it."""
        is_around = theirs.share_in(box) > WITHIN and box.share_in(theirs) < APART
        if box.share_in(theirs) > WITHIN or is_around:
            self._pairs.add(frozenset((id, other)))

    def joins(self, id: str, other: str) -> bool:
        """Say whether one of two targets is part of the other."""
        return bool(self._pairs) and frozenset((id, other)) in self._pairs

    def update(self, in_view: Callable[[], Mapping[str, Box]]) -> None:
        """Forget the pairs that are both in view, and apart."""
        boxes = in_view() if self._pairs else {}
        for pair in [pair for pair in self._pairs if pair <= boxes.keys()]:
            first, second = (boxes[id] for id in pair)
            if max(first.share_in(second), second.share_in(first)) < APART:
                self._pairs.remove(pair)
