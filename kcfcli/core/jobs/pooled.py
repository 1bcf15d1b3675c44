"""A video's job as the work of a pool's task."""

from dataclasses import replace
from pathlib import Path

from kcfcli.core.jobs.engine.task import START_SECONDS, Outcome, Pulse
from kcfcli.core.jobs.video_job import VideoJob, run_job
from kcfcli.core.trajectories.memory import needed_bytes
from kcfcli.core.trajectories.pyramid import plan_levels
from kcfcli.core.video.opening import open_video
from kcfcli.core.video.resizing import fitted_size

# Counting frames, or reaching -S, may decode a whole video before the first sign of progress.
SLOWEST_BYTES_A_SECOND = 500_000


def opening_seconds(size: int) -> float:
    """How long a video of `size` bytes may take to give its first frame."""
    return START_SECONDS + size / SLOWEST_BYTES_A_SECOND


def run_pooled(job: VideoJob, size: int, pulse: Pulse) -> Outcome:
    """Run a job on a video of `size` bytes, with the cores and memory that the pool allows it."""
    pulse.grace = opening = opening_seconds(size)
    source = open_video(job.video) if isinstance(job.video, Path) else job.video
    if pulse.is_rationed and job.trajectories and not job.is_fast:
        side = job.sampling.max_side or max(source.size)
        width, height = fitted_size(source.size, (side, side))
        pulse.reserve(needed_bytes(plan_levels(height, width, job.trajectories), job.trajectories))
        pulse.grace = opening
    return run_job(replace(job, video=source, threads=lambda: max(pulse.share, 1)), pulse.beat)
