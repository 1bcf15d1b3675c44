"""What opening a video and decoding its first frames show of how it can be read."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from av.format import Flags

from kcfcli.core.errors import KcfError
from kcfcli.core.video.conversion import Layout
from kcfcli.core.video.decoder import Decoder
from kcfcli.core.video.index import MAX_REORDER, ROW, UNKNOWN, Index, Packets, Row, Scanner
from kcfcli.core.video.source import DEFAULT_RATE
from kcfcli.core.video.timeline import Clock

TRIAL_PACKETS = 6  # decoded to see whether each packet holds one frame
RATE_PACKETS = 32  # over which the frame rate is measured
RATE_TOLERANCE = 0.05  # covers timestamps that are rounded to milliseconds
NEARLY_SQUARE = 0.01  # Scaling to even sides leaves pixels this far from square.
SMALL_FILE = 2_000_000  # bytes that are indexed sooner than the file is opened again
# The seconds by which time may go back, and ahead, before it counts as a join of two recordings.
STREAM_JUMPS = 0.1, 10  # as in FFmpeg, for formats that can be joined end to end
FILE_JUMPS = 1, math.inf
# Where a container stores no presentation times, FFmpeg works them out only for these.
SIMPLE_B_FRAMES = ("mpeg1video", "mpeg2video", "mpeg4")


@dataclass(frozen=True)
class Survey:
    """Facts about a video file.

    Attributes:
        index: Its first packets, or all those of a small file.
        lost: The places of the first packets, if they refer to frames that were cut off.
        tick: The seconds in a unit of its timestamps.
        header_count: The number of frames that the header implies, or 0.
        has_a_frame_a_packet: False if a packet holds a field, or the first ones can't be decoded.
        has_display_order: Whether sorting the packets by presentation time orders the frames.
        first_dts: The decoding time at which frame 0 comes out, if those times serve as the clock.
        is_joinable: Whether its format lets time start anew in the middle.
        can_jump: False if key frames depend on earlier packets, as through a palette.
    """

    layout: Layout
    pixel_aspect: Fraction
    codec: str
    index: Index
    lost: list[int]
    rate: float
    tick: float
    header_count: int
    has_b_frames: bool
    has_a_frame_a_packet: bool
    has_display_order: bool
    first_dts: int | None
    is_joinable: bool
    can_jump: bool

    def clock(self) -> Clock:
        """Return a clock that has not yet seen a frame."""
        second = 1 / self.tick
        back, ahead = STREAM_JUMPS if self.is_joinable else FILE_JUMPS
        return Clock(second / self.rate, back * second, ahead * second)

    def stamp(self, frame: av.VideoFrame) -> int | None:
        """Return the timestamp by which FFmpeg would show a frame."""
        return frame.pts if self.first_dts is None else frame.dts


def survey(path: Path) -> Survey:
    """Open a video, or raise KcfError if no frame of it can be decoded."""
    with Decoder(path) as decoder:
        stream, format = decoder.stream, decoder.container.format
        codec, rows = stream.codec_context, list[Row]()
        packets = _listed(decoder, rows)
        frames, lost, has_a_frame_a_packet = _trial(decoder, packets)
        if not frames:
            cause = f" ({decoder.complaint})" if decoder.complaint else ""
            raise KcfError(f"{path}: no frame can be decoded{cause}; check that it plays.")
        is_small = decoder.container.size <= SMALL_FILE
        is_complete = not any(not is_small and place >= RATE_PACKETS for place, _ in packets)
        index = _index(decoder, rows, lost, is_complete)

        first, times = frames[0], [frame.pts for frame in frames]
        is_ordered = all(a is not None and b is not None and a < b for a, b in pairwise(times))
        is_avi = format.name == "avi"
        if is_avi and codec.has_b_frames and codec.name not in SIMPLE_B_FRAMES:
            is_ordered = False
        tick = float(stream.time_base or 0) or 1 / av.time_base
        rate = _rate(stream, index, tick)
        # An AVI's header counts the empty frames that pad it to its nominal rate.
        seconds = (decoder.container.duration or 0) / av.time_base
        layout = Layout(first)
        aspect = _pixel_aspect(stream)
        first_dts = UNKNOWN if first.dts is None else first.dts
        return Survey(
            layout=layout,
            pixel_aspect=1 / aspect if layout.is_transposed else aspect,
            codec=codec.name,
            index=index,
            lost=lost,
            rate=rate,
            tick=tick,
            header_count=(0 if is_avi else stream.frames) or round(seconds * rate),
            has_b_frames=codec.has_b_frames,
            has_a_frame_a_packet=has_a_frame_a_packet,
            has_display_order=has_a_frame_a_packet and is_ordered,
            first_dts=first_dts if is_avi or not is_ordered else None,
            is_joinable=bool(format.flags & Flags.ts_discont.value),
            can_jump=not first.format.has_palette,
        )


def scan(path: Path, limit: float, lost: list[int]) -> Index:
    """Index a video's packets up to place `limit`. `lost` is the survey's."""
    with Decoder(path) as decoder:
        rows = list[Row]()
        is_complete = not any(place == limit for place, _ in _listed(decoder, rows))
        return _index(decoder, rows, lost, is_complete)


def _listed(decoder: Decoder, rows: list[Row]) -> Packets:
    """Yield the packets, and append the row of each."""
    scanner = Scanner(decoder.stream.codec_context.name)
    for place, packet in decoder.packets():
        rows.append(scanner.row(place, packet, is_damaged=bool(decoder.complaint)))
        yield place, packet


def _index(decoder: Decoder, rows: Iterable[Row], lost: list[int], is_complete: bool) -> Index:
    table = np.array(rows, ROW)
    table["is_shown"][[place for place in lost if place < len(table)]] = False
    table["is_doubtful"][-1:] |= bool(decoder.complaint)
    return Index(table, is_complete)


def _trial(decoder: Decoder, packets: Packets) -> tuple[list[av.VideoFrame], list[int], bool]:
    """Decode the first frames.

    Returns:
        The frames; the places of the packets that lack what they refer to, since the stream was
        cut before its first key frame; and whether each of the others gave one frame.
    """
    codec = decoder.stream.codec_context
    wanted = TRIAL_PACKETS if codec.has_b_frames or codec.name in ("h264", "hevc") else 1
    leading: list[int] = []
    following: list[int] = []
    frames: list[tuple[int, av.VideoFrame]] = []

    def first_packets() -> Packets:
        key_time = None
        for place, packet in packets:
            time = UNKNOWN if packet.pts is None else packet.pts
            if key_time is None and packet.is_keyframe:
                key_time = time
            if not packet.is_discard:
                (leading if key_time is None or time < key_time else following).append(place)
            yield place, packet
            if frames and (len(following) >= wanted or len(frames) > MAX_REORDER):
                return

    for item in decoder.frames(first_packets()):
        frames.append(item)  # one by one, since first_packets watches the list
    places = {place for place, _ in frames}
    lost = [place for place in leading if place not in places]
    is_even = len(frames) == len(leading) - len(lost) + len(following)
    return [frame for _, frame in frames], lost, is_even and not decoder.complaint


def _pixel_aspect(stream: av.VideoStream) -> Fraction:
    stated = stream.sample_aspect_ratio
    aspect = Fraction(stated.numerator, stated.denominator) if stated else Fraction(1)
    return aspect if abs(aspect - 1) > NEARLY_SQUARE else Fraction(1)


def _rate(stream: av.VideoStream, index: Index, tick: float) -> float:
    """Return the header's frame rate if the timestamps bear it out, or else theirs."""
    stated = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
    times = index.rows["dts"][:RATE_PACKETS]
    gaps = np.sort(np.diff(times[times != UNKNOWN]))
    if not len(gaps) or (median := gaps[len(gaps) // 2]) <= 0:
        return stated[0] if stated else DEFAULT_RATE
    measured = float(1 / (median * tick))
    return next((r for r in stated[::-1] if abs(r / measured - 1) < RATE_TOLERANCE), measured)
