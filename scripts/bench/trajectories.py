"""`kcf trajectories`: throughput, memory and time by stage, beside OpenCV and the original."""

import cProfile
import itertools
import os
import pstats
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2

from kcfcli.core.jobs.outputs import FeatureOutput
from kcfcli.core.jobs.video_job import VideoJob, run_job, warm_up
from kcfcli.core.threads import usable_cores
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.video.opening import open_video
from scripts.bench import clips
from scripts.bench.measure import KCF, print_table, run

# Each stage, and the parts of a source path that belong to it.
STAGES = {
    "Decoding, to grey": ("video/",),
    "Expansion": ("expansion.py",),
    "Flow": ("flow.py",),
    "Stabilised flow, with the warp": ("stabilisation.py",),
    "Grey pyramid and corners": ("motion.py", "corners.py"),
    "Homography": ("homography.py", "/camera.py"),
    "Advancing and judging tracks": ("tracks.py", "queue.py"),
    "Histograms": ("histograms.py", "packing.py", "assembly.py"),
    "Text": ("formats/",),
    "The rest": ("",),
}


def report(videos: list[Path], original: Path | None) -> None:
    cores = usable_cores()
    header = ["Video", "Frames/s", "MB", f"{cores} threads over 1", "Over Farnebäck alone"]
    header += ["Over DenseTrackStab"] if original else []
    print_table("Trajectories", header, (_throughput(video, cores, original) for video in videos))
    stages = [_stages(video) for video in videos]
    rows = [[stage, *(f"{each[stage]:.1f}" for each in stages)] for stage in STAGES]
    print_table("Nanoseconds a pixel, by stage", ["Stage", *(v.stem for v in videos)], rows)
    header = ["Decoding, s", "A 320×180 clip, s", "`--max-side 320`, s", "Over their sum"]
    print_table("Shrinking 1920×1080", header, [_shrinking()])


def _shrinking() -> list[str]:
    """`--max-side` beside its floor: decoding with no conversion, and extracting a small clip."""

    def working_seconds(video: Path) -> float:
        command = (*KCF, "trajectories", video, "--threads", 1, "--max-side", 320)
        return run(*command, runs=5).seconds - run(*command, "-E", 1, runs=5).seconds

    large, small = clips.generated(1920, 1080, 100), clips.generated(320, 180, 100)
    began = time.perf_counter()
    for _ in open_video(large).pictures():
        pass
    decoding = time.perf_counter() - began
    extraction, whole = working_seconds(small), working_seconds(large)
    return [
        f"{each:.2f}" for each in (decoding, extraction, whole, whole / (decoding + extraction))
    ]


def _throughput(video: Path, cores: int, original: Path | None) -> list[str]:
    def working_seconds(threads: int) -> tuple[float, float]:
        command = (*KCF, "trajectories", video, "--threads", threads)
        start_up, whole = run(*command, "-E", 1, runs=3), run(*command, runs=3)
        return whole.seconds - start_up.seconds, whole.megabytes

    (alone, megabytes), (together, _) = working_seconds(1), working_seconds(cores)
    peers = [_farneback_seconds(video), *([run(original, video).seconds] if original else [])]
    rate = (open_video(video).count() or 0) / alone
    ratios = [f"{ratio:.2f}×" for ratio in (alone / together, *(peer / alone for peer in peers))]
    return [video.stem, f"{rate:.0f}", f"{megabytes:.0f}", *ratios]


def _farneback_seconds(video: Path) -> float:
    """One flow a frame pair by OpenCV, where a whole extraction has two and much else."""
    seconds = 0.0
    for pair in itertools.pairwise(picture.grey for picture in open_video(video).pictures()):
        began = time.perf_counter()
        cv2.calcOpticalFlowFarneback(*pair, None, 0.5, 3, 15, 3, 5, 1.2, 0)
        seconds += time.perf_counter() - began
    return seconds


def _stages(video: Path) -> dict[str, float]:
    job = VideoJob(video, (FeatureOutput(Path(os.devnull)),), trajectories=TrajectorySettings())
    warm_up(job)
    with cProfile.Profile() as profile:
        frames = run_job(job).frames
    seconds: Counter[str] = Counter()
    for source, spent in _seconds_by_source(pstats.Stats(profile)):
        path = Path(source).as_posix()
        seconds[next(s for s, parts in STAGES.items() if any(p in path for p in parts))] += spent
    width, height = open_video(video).size
    return {stage: 1e9 * seconds[stage] / (frames * width * height) for stage in STAGES}


def _seconds_by_source(statistics: Any) -> Iterator[tuple[str, float]]:
    """Yield each function's own time; that of a built-in goes to the files that called it."""
    for (source, _, _), (_, _, own, _, callers) in statistics.stats.items():
        if source == "~":
            yield from ((caller[0], times[2]) for caller, times in callers.items())
        else:
            yield source, own
