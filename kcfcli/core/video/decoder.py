"""FFmpeg's demuxer and decoder on one local file, with every sign of damage noted."""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import av
import av.logging
from av.format import Flags
from av.stream import Discard, Disposition

from kcfcli.core.errors import KcfError, unreadable
from kcfcli.core.video.index import MAX_REORDER, Index, Packets
from kcfcli.core.video.source import check_size

# Formats that hold their own data. Playlists (hls, concat, dash) and name patterns (image2)
# would open other files or the network. Sound formats are here only to be named in a message.
FORMATS = (
    "apng,asf,av1,avi,bink,cavsvideo,cine,dhav,dirac,dnxhd,dv,flic,flv,gif,gxf,h261,h263,h264,hevc,"
    "ivf,jpeg_pipe,live_flv,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,nsv,nut,nuv,"
    "obu,ogg,rm,ser,swf,vc1,vvc,wtv,yuv4mpegpipe,aac,flac,mp3,wav"
)
UNKNOWN_RIFF_SIZE = 0xFFFFFFFF  # left by a writer that can't seek
# Some HMDB51 clips have tags that aren't UTF-8, which PyAV refused by default until version 19.
ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)

# Errors in FFmpeg's log that are about data beside the pictures, or an encoder's known quirk.
HARMLESS = re.compile(
    r"\bSEI\b|APP fields|EXIF|\bICC\b|\bVUI\b|\bRPU\b|[Cc]losed [Cc]aption|[Tt]imecode"
    r"|buffering period|Metadata OBU|aspect ratio|^app: invalid len"
    r"|low_delay flag|looks like this file was encoded with"
)
# An open group of pictures refers to frames before its key frame, which a cut or a seek leaves out.
RELEASE_OF_MISSING = re.compile(r"mmco: unref short failure|number of reference frames .* exceeds")
USE_OF_MISSING = re.compile(
    r"[Rr]eference picture missing|Missing reference picture|co located POCs unavailable"
    r"|illegal short term buffer state|first frame is no keyframe"
)

Frames = Iterator[tuple[int, av.VideoFrame]]  # each with the place of the packet that held it


class Decoder:
    """An open video file. Use it in a `with` block, from one thread at a time, for one pass.

    Give it `threads` only for pictures to look at: FFmpeg's frame threads hide a truncation, and
    its slice threads conceal bad H.264 data differently, so that an output would depend on the
    number of cores.

    Attributes:
        complaint: The first sign of damage so far, or None.
    """

    def __init__(self, path: Path, threads: int = 1) -> None:
        # Matroska and WebM show damage only in the error log, which PyAV drops by default.
        av.logging.set_level(max(av.logging.get_level() or 0, av.logging.ERROR))
        av.logging.set_skip_repeated(False)
        self._path, self._threads = path, threads
        self.complaint: str | None = None
        self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._threads > 1:  # They may need the GIL to finish, and flushing releases it.
            self.stream.codec_context.flush_buffers()
        self.container.close()

    @property
    def is_bare_stream(self) -> bool:
        """Whether the format can be cut and joined at any byte, as a broadcast is."""
        format = self.container.format
        return format.name in ("mpeg", "mpegts") or bool(format.flags & Flags.no_timestamps.value)

    def packets(self) -> Packets:
        """Yield the packets that hold data, in decoding order, as far as the file can be read."""
        return enumerate(self._demux())

    def packets_from(self, key: int, index: Index) -> Packets:
        """Yield the packets from the one at place `key` on."""
        if key == 0:
            return self.packets()
        self._prime()
        for offset in index.seek_offsets(key, self.is_bare_stream):
            with av.logging.Capture(), suppress(av.FFmpegError):
                self.container.seek(
                    offset, stream=self.stream, unsupported_byte_offset=self.is_bare_stream
                )
            if packets := index.recognised(self._demux(), key):
                break
        else:  # Seeking failed, so count the packets from the start.
            self.container.close()
            self._open()
            packets = self._prime()
        first = list(islice((item for item in packets if item[0] == key), 1))
        self.complaint = None  # Landing in the middle of a packet is no damage.
        return chain(first, packets)

    def frames(
        self, packets: Packets, unwanted: Container[int] = (), skippable: Container[int] = ()
    ) -> Frames:
        """Decode packets, passing over those that fail, then drain the decoder.

        Args:
            unwanted: The places of packets whose frames and errors are both dropped.
            skippable: Those of packets that are decoded only if other frames refer to them.
        """
        codec, times = self.stream.codec_context, {}
        first_key = last_key = None
        for place, packet in chain(packets, [(-1, None)]):
            excuses = [HARMLESS]
            if packet is not None:
                # The place goes through the decoder as the time, to tell whose each frame is.
                times[place], packet.pts = packet.pts, place
                times.pop(place - 16 * MAX_REORDER, None)
                if packet.is_keyframe:
                    first_key, last_key = place if first_key is None else first_key, place
                if last_key is None or place - last_key <= MAX_REORDER:
                    excuses.append(RELEASE_OF_MISSING)
                if first_key is None or place - first_key <= MAX_REORDER:
                    excuses.append(USE_OF_MISSING)
                if skippable:
                    codec.skip_frame = "NONREF" if place in skippable else "DEFAULT"
            frames, errors = self._decode(packet)
            if place not in unwanted and not (first_key is None and self.is_bare_stream):
                self._complain(e for e in errors if not any(x.search(e) for x in excuses))
            for frame in frames:
                origin = -1 if frame.pts is None else frame.pts
                if origin not in unwanted:
                    if frame.is_corrupt:
                        self._complain(["a frame is incomplete"])
                    frame.pts = times.get(origin)
                    yield origin, frame
        codec.flush_buffers()

    def _open(self) -> None:
        path = self._path
        try:
            with av.logging.Capture():
                self.container = av.open(
                    f"file:{path.absolute()}",
                    "r",
                    container_options={"protocol_whitelist": "file", "format_whitelist": FORMATS},
                    **ANY_METADATA,
                )
        except OSError as error:
            raise unreadable(path, error) from error
        except av.FFmpegError as error:
            raise KcfError(
                f"{path} is not a video file, or has lost its index (an unfinished download or"
                " recording?); check that it plays."
            ) from error
        try:
            self.stream = _main_stream(path, self.container.streams.video)
        except KcfError:
            self.container.close()
            raise
        self.stream.codec_context.thread_count = self._threads
        if self._threads > 1:
            self.stream.codec_context.thread_type = "AUTO"
        for stream in self.container.streams:
            if stream is not self.stream:
                stream.discard = Discard.all

    def _prime(self) -> Packets:
        """Decode the first packet, which alone may hold the parameters, and return them all."""
        packets = self.packets()
        first = list(islice(packets, 1))
        codec = self.stream.codec_context
        codec.skip_frame = "ALL" if codec.name in ("h264", "hevc") else "DEFAULT"
        for _, packet in first:
            self._decode(packet)
        codec.skip_frame = "DEFAULT"
        codec.flush_buffers()
        return chain(first, packets)

    def _demux(self) -> Iterator[av.Packet]:
        packets = self.container.demux(self.stream)
        while True:
            with av.logging.Capture() as log:
                try:
                    packet = next(packets, None)
                except av.FFmpegError as error:
                    self._complain([*_errors(log), str(error.strerror)])
                    return
            if log:
                self._complain(e for e in _errors(log) if not HARMLESS.search(e))
            if packet is None:
                if self._declared_size() > self._path.stat().st_size:
                    self._complain(["the file is shorter than its header says"])
                return
            if packet.is_corrupt:
                self._complain(["a packet is incomplete"])
            if packet.size:
                yield packet

    def _decode(self, packet: av.Packet | None) -> tuple[list[av.VideoFrame], list[str]]:
        with av.logging.Capture() as log:
            try:
                return self.stream.codec_context.decode(packet), _errors(log)
            except MemoryError:
                raise
            except av.FFmpegError as error:
                return [], [*_errors(log), str(error.strerror)]

    def _declared_size(self) -> int:
        """The least size that the header implies. FFmpeg is silent on a cut between packets."""
        if self.container.format.name == "avi":
            with self._path.open("rb") as file:
                riff_size = int.from_bytes(file.read(8)[4:], "little")
            return 0 if riff_size == UNKNOWN_RIFF_SIZE else riff_size
        index = self.stream.index_entries
        return index[len(index) - 1].pos if len(index) else 0

    def _complain(self, messages: Iterable[str]) -> None:
        self.complaint = self.complaint or next(iter(messages), None)


def _errors(log: list[tuple[int, str, str]]) -> list[str]:
    return [
        " ".join(text.split()).rstrip(".") for level, _, text in log if level <= av.logging.ERROR
    ]


def _main_stream(path: Path, streams: Iterable[av.VideoStream]) -> av.VideoStream:
    """Choose as FFmpeg does: the stream marked as the default, then the largest, then the first."""

    def rank(stream: av.VideoStream) -> tuple[bool, bool, int]:
        stills = Disposition.still_image | Disposition.timed_thumbnails
        moves = stream.frames != 1 and not stream.disposition & stills
        codec = stream.codec_context
        area = codec.width * codec.height if codec else 0
        return moves, bool(area and stream.disposition & Disposition.default), area

    videos = [stream for stream in streams if not stream.disposition & Disposition.attached_pic]
    if not videos:
        raise KcfError(f"{path} has no video stream; give a file with moving pictures.")
    stream = max(videos, key=rank)
    if stream.codec_context is None:
        raise KcfError(f"{path} uses a codec that FFmpeg can't decode; convert it to H.264.")
    check_size(str(path), stream.codec_context.width, stream.codec_context.height)
    return stream
