"""The trackers' updates beside OpenCV's, and `kcf track` beside decoding alone."""

import subprocess
import tempfile
import time
import venv
from pathlib import Path

import av
import numpy as np

from kcfcli.core.tracking.settings import METHODS
from kcfcli.core.tracking.tracker import Tracker
from kcfcli.core.video.opening import open_video
from scripts.bench import clips
from scripts.bench.measure import KCF, print_table, run

PEERS = Path(".venv-peers")
FRAMES = 150


def report(videos: list[Path]) -> None:
    python = _peer_python()
    header = ["Video", *METHODS, "OpenCV KCF", "OpenCV CSRT"]
    print_table("Tracker updates a second", header, (_updates(video, python) for video in videos))
    header = ["Video", "Decoding alone, frames/s", *METHODS]
    print_table("`kcf track` on one thread, in times that", header, map(_whole_command, videos))


def _peer_python() -> Path:
    python = PEERS / "bin" / "python"
    if not python.exists():
        venv.create(PEERS, with_pip=True)
    install = ["-m", "pip", "install", "--quiet", "opencv-contrib-python-headless"]
    subprocess.run([python, *install], check=True)
    return python


def _updates(video: Path, peer_python: Path) -> list[str]:
    frames, box = clips.frames(video, FRAMES), clips.first_box(video)
    ours = [min(_update_seconds(frames, box, method) for _ in range(3)) for method in METHODS]
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "frames.npy"), frames)
        script = Path(__file__).with_name("peer_trackers.py")
        theirs = subprocess.check_output([peer_python, script, path, *map(str, box)]).split()
    return [video.stem, *(f"{(len(frames) - 1) / float(each):.0f}" for each in [*ours, *theirs])]


def _update_seconds(frames: list[np.ndarray], box: tuple[float, ...], method: str) -> float:
    tracker = Tracker(frames[0], box, method)
    began = time.perf_counter()
    for frame in frames[1:]:
        tracker.update(frame)
    return time.perf_counter() - began


def _whole_command(video: Path) -> list[str]:
    decoding, ratios = min(_decoding_seconds(video) for _ in range(3)), []
    for method in METHODS:
        command = (
            *KCF,
            "track",
            video,
            clips.bbox_option(video),
            "--method",
            method,
            "--threads=1",
        )
        seconds = run(*command, runs=3).seconds - run(*command, "-E", 1, runs=3).seconds
        ratios.append(f"{seconds / decoding:.2f}")
    return [video.stem, f"{(open_video(video).count() or 0) / decoding:.0f}", *ratios]


def _decoding_seconds(video: Path) -> float:
    """Plain PyAV, to BGR arrays, on one thread."""
    began, reformatter = time.perf_counter(), av.video.reformatter.VideoReformatter()
    with av.open(video, metadata_errors="replace") as container:
        container.streams.video[0].codec_context.thread_count = 1
        for frame in container.decode(video=0):
            reformatter.reformat(frame, format="bgr24", threads=1).to_ndarray()
    return time.perf_counter() - began
