"""The videos that benchmarks run on."""

from pathlib import Path

import av
import numpy as np

from kcfcli.core.video.opening import open_video
from scripts.make_samples import moving_scene, write_clip

FOLDER = Path("build/bench")  # Kept between runs, as generating takes longer than processing.


def generated(width: int, height: int, length: int, objects: int = 2) -> Path:
    """Return a clip with a moving camera, with its first box and true boxes in files beside it."""
    path = FOLDER / f"{width}x{height}_{length}_{objects}" / f"{width}x{height}.mp4"
    if not path.with_suffix(".homographies.txt").exists():
        write_clip(path, moving_scene("approach", width, height, length, objects=objects, seed=7))
    return path


def looped(video: Path, times: int) -> Path:
    """Return a video of another's packets, repeated."""
    path = video.with_stem(f"{video.stem}x{times}")
    with av.open(video) as source, av.open(path, "w") as output:
        stream = source.streams.video[0]
        copy = output.add_stream_from_template(stream)
        for turn in range(times):
            source.seek(0)
            for packet in source.demux(stream):
                if packet.size:
                    packet.pts += turn * stream.duration
                    packet.dts += turn * stream.duration
                    packet.stream = copy
                    output.mux(packet)
    return path


def first_box(video: Path) -> tuple[float, ...]:
    """Return the first box of the truth beside a video, or else the middle of the frame."""
    truth = video.with_suffix(".truth.txt")
    if truth.exists():
        return tuple(map(float, truth.read_text().replace(",", " ").split()[:4]))
    width, height = open_video(video).size
    return 0.4 * width, 0.4 * height, 0.2 * width, 0.2 * height


def bbox_option(video: Path) -> str:
    return "--bbox=" + ",".join(map(str, first_box(video)))


def frames(video: Path, limit: int | None = None) -> list[np.ndarray]:
    """Return a video's BGR frames."""
    pictures = open_video(video).pictures(0, None if limit is None else limit - 1)
    return [np.ascontiguousarray(picture.bgr) for picture in pictures]
