"""What a video's packets tell of its frames without being decoded.

A packet's place is its rank in the file, from 0. A frame's number is its rank on the screen.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

import av
import numpy as np

Packets = Iterator[tuple[int, av.Packet]]  # each with its place

MAX_REORDER = 16  # frames by which H.264 and HEVC may decode out of order
MAX_DISPLACEMENT = 4 * MAX_REORDER  # between a frame's place and its number
UNKNOWN = np.iinfo(np.int64).min  # for a timestamp or a position

ROW = np.dtype([
    ("pts", "i8"), ("dts", "i8"), ("position", "i8"), ("size", "i4"),
    ("is_key", "?"), ("is_shown", "?"), ("is_doubtful", "?"), ("is_packed", "?"),
])  # fmt: skip
Row = tuple[int, int, int, int, bool, bool, bool, bool]

MPEG4_FRAME_START = b"\0\0\1\xb6"
MPEG4_LONGEST_BLANK = 19  # bytes of a frame that is "not coded", by FFmpeg's reckoning
VP8_SHOW_FRAME = 0x10


class Index:
    """The first packets of a stream, or all of them.

    Attributes:
        rows: One `ROW` for each. A doubtful packet may hold no frame. A packed one holds two, of
            which the second comes out of a later packet.
        is_complete: Whether the stream ends with them.
    """

    def __init__(self, rows: np.ndarray, is_complete: bool) -> None:
        self.rows, self.is_complete = rows, is_complete

    @cached_property
    def shown(self) -> np.ndarray:
        """The places of the packets that give one frame each, up to the first that may not."""
        return np.flatnonzero(self.rows["is_shown"][: _first(self.rows["is_doubtful"])])

    @property
    def counts_all(self) -> bool:
        """Whether `shown` has every frame of the video."""
        return self.is_complete and not self.rows["is_doubtful"].any()

    def display_order(self) -> np.ndarray:
        """Return the places of frames 0, 1, 2 and so on, as far as the timestamps settle them."""
        rows = self.rows[self.shown]
        times = rows["pts"][: _first((rows["pts"] == UNKNOWN) | rows["is_packed"])]
        # Where two recordings are joined, time goes back at a key frame, or further than
        # reordering can take it.
        latest, far = np.maximum.accumulate(times), MAX_DISPLACEMENT
        at_key = 1 + _first(rows["is_key"][1 : len(times)] & (times[1:] <= latest[:-1]))
        times = times[: min(at_key, far + _first(times[far:] <= latest[:-far]))]
        order = np.argsort(times, kind="stable")
        if len(times) < len(rows) or not self.counts_all:
            order = order[:-MAX_DISPLACEMENT]  # Packets still to come may be shown before these.
        return self.shown[order[: _first(np.diff(times[order], append=UNKNOWN) == 0)]]

    @cached_property
    def is_reordered(self) -> bool:
        """Whether the timestamps tell of reordering, and so are no copy of the decoding times."""
        return bool((np.diff(self.rows["pts"]) < 0).any())

    def seek_offsets(self, key: int, in_bytes: bool) -> list[int]:
        """Return what to ask the demuxer for, in turn, to land at or just before place `key`."""
        positions = self.rows["position"]
        if not self._is_read_in_order:
            return []
        if in_bytes:  # The first packets after such a seek may be cut short.
            earlier = positions[max(key - MAX_DISPLACEMENT, 0) : key]
            return earlier[earlier != UNKNOWN][-3:][:1].tolist()
        times = self.rows[key][["pts", "dts"]].item()
        return [time for time in dict.fromkeys(times) if time != UNKNOWN]

    def recognised(self, packets: Iterator[av.Packet], key: int) -> Packets | None:
        """Give places to the packets after a seek, or return None if it went past place `key`."""
        low = max(key - MAX_DISPLACEMENT, 0)
        near = self.rows[low : key + MAX_DISPLACEMENT][["position", "size"]].tolist()
        uses = Counter(near)
        places = {found: place for place, found in enumerate(near[: key - low + 1], low)}
        last = max(position for position, _ in places)
        for packet in packets:
            if packet.pos is not None:
                found = packet.pos, packet.size
                if found in places and uses[found] == 1:
                    return enumerate(chain([packet], packets), places[found])
                if packet.pos > last:
                    break
        return None

    @cached_property
    def _is_read_in_order(self) -> bool:
        """False if an edit list plays a part twice, so that a position names no one packet."""
        positions = self.rows["position"]
        return bool((np.diff(positions[positions != UNKNOWN]) >= 0).all())


class Scanner:
    """Describes a stream's packets, in order."""

    def __init__(self, codec: str) -> None:
        self._codec = codec
        self._is_frame_waiting = self._have_parameters_changed = False

    def row(self, place: int, packet: av.Packet, is_damaged: bool) -> Row:
        """Return the row of the next packet."""
        is_blank = is_packed = False
        if self._codec == "vp8":
            is_blank = not memoryview(packet)[0] & VP8_SHOW_FRAME
        elif self._codec == "mpeg4" and packet.size <= MPEG4_LONGEST_BLANK:
            is_blank, self._is_frame_waiting = not self._is_frame_waiting, False
        elif self._codec == "mpeg4":
            is_packed = bytes(packet).count(MPEG4_FRAME_START) > 1
            self._is_frame_waiting |= is_packed
        # A seek would pass over new parameters that the container gives only once.
        if place and packet.is_keyframe and packet.has_sidedata("new_extradata"):
            self._have_parameters_changed = True
        pts, dts, position = packet.pts, packet.dts, packet.pos
        return (
            UNKNOWN if pts is None else pts,
            UNKNOWN if dts is None else dts,
            UNKNOWN if position is None else position,
            packet.size,
            packet.is_keyframe and not self._have_parameters_changed,
            not packet.is_discard,
            is_blank or is_damaged,
            is_packed,
        )


def _first(flags: np.ndarray) -> int:
    """Return the index of the first true flag, or the length if there is none."""
    return int(flags.argmax()) if flags.any() else len(flags)
