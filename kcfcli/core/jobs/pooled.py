"""A video's job as the work of a pool's task."""

from dataclasses import replace
from pathlib import Path

from kcfcli.core.jobs.engine.task import Outcome
from kcfcli.core.jobs.engine.worker import START_SECONDS, Pulse
from kcfcli.core.jobs.video_job import VideoJob, run_job
from kcfcli.core.video.opening import open_video

# Counting frames, or reaching -S, may decode a whole video before the first sign of progress.
SLOWEST_BYTES_A_SECOND = 500_000


def run_pooled(job: VideoJob, size: int, pulse: Pulse) -> Outcome:
    """Run a job on a video of `size` bytes, with the cores and memory that the pool allows it."""
    opening = START_SECONDS + size / SLOWEST_BYTES_A_SECOND
    pulse.allow(opening)
    source = open_video(job.video) if isinstance(job.video, Path) else job.video
    pulse.allow(opening)
    return run_job(replace(job, video=source, threads=pulse.cores), pulse.beat)
