"""FFmpeg's demuxer and decoder on one local file, with every sign of damage noted."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import av
import av.logging
from av.stream import Discard, Disposition

from kcfcli.core.errors import KcfError, unreadable
from kcfcli.core.video.source import check_size

# Formats that hold their own data. Playlists (hls, concat, dash) and name patterns (image2)
# would open other files or the network. Sound formats are here only to be named in a message.
FORMATS = (
    "apng,asf,av1,avi,bink,cavsvideo,cine,dhav,dirac,dnxhd,dv,flic,flv,gif,gxf,h261,h263,h264,hevc,"
    "ivf,jpeg_pipe,live_flv,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,nsv,nut,nuv,"
    "obu,ogg,rm,ser,swf,vc1,vvc,wtv,yuv4mpegpipe,aac,flac,mp3,wav"
)
UNKNOWN_RIFF_SIZE = 0xFFFFFFFF  # left by a writer that can't seek


class Decoder:
    """An open video file. Use it in a `with` block, from one thread at a time.

    It decodes on one thread: FFmpeg's frame threads hide a truncation, and its slice threads
    conceal bad H.264 data differently, so that the output would depend on the number of cores.

    Attributes:
        complaint: The first sign of damage so far, or None.
    """

    def __init__(self, path: Path) -> None:
        # Matroska and WebM show damage only in the error log, which PyAV drops by default.
        av.logging.set_level(max(av.logging.get_level() or 0, av.logging.ERROR))
        av.logging.set_skip_repeated(False)
        self._path = path
        self.complaint: str | None = None
        try:
            with av.logging.Capture():
                self.container = av.open(
                    f"file:{path.absolute()}",
                    container_options={"protocol_whitelist": "file", "format_whitelist": FORMATS},
                    metadata_errors="replace",
                )
        except OSError as error:
            raise unreadable(path, error) from error
        except av.FFmpegError as error:
            raise KcfError(
                f"{path} is not a video file, or has lost its index (an unfinished download or"
                " recording?); check that it plays."
            ) from error
        try:
            self.stream = self._video_stream(path)
        except KcfError:
            self.container.close()
            raise
        self.stream.codec_context.thread_count = 1
        for stream in self.container.streams:
            if stream is not self.stream:
                stream.discard = Discard.all

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def packets(self) -> Iterator[av.Packet]:
        """Yield the packets that hold data, in decoding order, as far as the file can be read."""
        packets = self.container.demux(self.stream)
        while True:
            with av.logging.Capture() as log:
                try:
                    packet = next(packets, None)
                except av.FFmpegError as error:
                    self._note(log, error)
                    return
            if log:
                self._note(log)
            if packet is None:
                if self._declared_size() > self._path.stat().st_size:
                    self._complain("the file is shorter than its header says")
                return
            if packet.is_corrupt:
                self._complain("a packet is incomplete")
            if packet.size:
                yield packet

    def frames(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        """Decode packets, passing over those that fail, then drain the decoder."""
        for packet in packets:
            yield from self._decode(packet)
        yield from self._decode(None)
        self.stream.codec_context.flush_buffers()

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        with av.logging.Capture() as log:
            try:
                frames = self.stream.codec_context.decode(packet)
            except MemoryError:
                raise
            except av.FFmpegError as error:
                self._note(log, error)
                return []
        if log:
            self._note(log)
        for frame in frames:
            if frame.is_corrupt:
                self._complain("a frame is incomplete")
        return frames

    def _declared_size(self) -> int:
        """The least size that the header implies. FFmpeg is silent on a cut between packets."""
        if self.container.format.name == "avi":
            with self._path.open("rb") as file:
                riff_size = int.from_bytes(file.read(8)[4:], "little")
            return 0 if riff_size == UNKNOWN_RIFF_SIZE else riff_size
        index = self.stream.index_entries
        return index[len(index) - 1].pos if len(index) else 0

    def _note(self, log: list[tuple[int, str, str]], error: av.FFmpegError | None = None) -> None:
        for level, _, message in log:
            if level <= av.logging.ERROR:
                self._complain(message)
        if error:
            self._complain(str(error.strerror))

    def _complain(self, message: str) -> None:
        self.complaint = self.complaint or " ".join(message.split()).rstrip(".")

    def _video_stream(self, path: Path) -> av.VideoStream:
        streams = [
            stream
            for stream in self.container.streams.video
            if not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise KcfError(f"{path} has no video stream; give a file with moving pictures.")
        if streams[0].codec_context is None:
            raise KcfError(f"{path} uses a codec that FFmpeg can't decode; convert it to H.264.")
        check_size(str(path), streams[0].width, streams[0].height)
        return streams[0]
