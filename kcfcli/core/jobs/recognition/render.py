"""`kcf classify scan --render`: a timeline of a video's segments, or the video with its labels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import cv2

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.atomic import atomic_write
from kcfcli.core.formats.segments import Scan
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.recognition.clips import open_clip
from kcfcli.core.video.writer import video_writer
from kcfcli.core.view.segments import Captions, Chart


@contextmanager
def open_render(path: Path, clips: Sequence[Clip]) -> Iterator[Callable[[Scan], None]]:
    """Give a function that draws the one clip's scan. A bad path is refused before the scan."""
    if path.suffix.lower() not in (".mp4", ".png"):
        raise OptionError(f"--render {path}: end the name in .mp4, or .png for a timeline.")
    if len(clips) > 1:
        raise OptionError(f"--render draws one video, and there are {len(clips)}; give only one.")

    def draw(scan: Scan) -> None:
        source = open_clip(clips[0])
        if not len(scan.times):
            raise KcfError(f"{scan.name} has no frame to render.")
        if path.suffix.lower() == ".png":
            chart = Chart(scan, source.shown_size)
            for picture in source.pictures_at(sorted(chart.key_frames)):
                chart.add(picture.number, picture.bgr)
            file.write(cv2.imencode(".png", chart.image)[1].data)
            return
        captions = Captions(scan, source.size)
        with (
            video_writer(Path(file.name), source.size, source.rate, source.pixel_aspect) as write,
            closing(source.pictures(0, len(scan.times) - 1)) as pictures,
        ):
            for picture in pictures:
                write(captions.drawn(picture.number, picture.bgr), picture.time)

    with atomic_write(path) as file:
        yield draw
