"""Notice that two targets have changed boxes while they were close, and change them back."""

from collections.abc import Mapping

from kcfcli.core.tracking.adaptive import Adaptive

CLOSE = 1.0  # sizes between centres
WATCHED = 40  # frames after a meeting
LATELY_LOST = 30  # frames; a target lost for longer meets nobody
GLIMPSES = 4  # frames in plain view, before a box's colours are judged
MARGIN, LONE_MARGIN = 0.1, 0.2  # of closeness: with both in view, and with one lost


class Swaps:
    """Watches the pairs that have lately met."""

    def __init__(self) -> None:
        self._meetings: dict[tuple[str, str], int] = {}
        self._frame = 0

    def undo(self, members: Mapping[str, Adaptive], near: Mapping[str, list[str]]) -> None:
        """Take a frame's members, and whom each may have met in it."""
        self._frame += 1
        for id, member in members.items():
            if not (member.frames_lost or member.is_newcomer):
                for other in near.get(id, ()):
                    if other in members and _meets(member, members[other]):
                        self._meetings[id, other] = self._meetings[other, id] = self._frame
        for (id, other), frame in list(self._meetings.items()):
            if frame < self._frame - WATCHED or id not in members or other not in members:
                del self._meetings[id, other]
            elif _are_swapped(members[id], members[other]):
                members[id].trade(members[other])


def _meets(member: Adaptive, other: Adaptive) -> bool:
    return (
        other.frames_lost < LATELY_LOST
        and member.pose.sizes_to(other.pose.x, other.pose.y) < CLOSE
        and not other.is_newcomer
        and other.absence < 0.5
    )


def _are_swapped(member: Adaptive, other: Adaptive) -> bool:
    """Say whether what each now follows looks more like the other's target."""
    own, theirs = member.appearance, other.appearance
    if own.glimpses < GLIMPSES or (not other.frames_lost and theirs.glimpses < GLIMPSES):
        return False
    gain = own.lately_like(theirs) - own.lately_like(own)
    if other.frames_lost:
        return gain > LONE_MARGIN
    return gain + theirs.lately_like(own) - theirs.lately_like(theirs) > 2 * MARGIN
