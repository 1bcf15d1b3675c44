"""`kcf trajectories`: DenseTrackStab's command line."""

from pathlib import Path

import click

from kcfcli.commands import options
from kcfcli.commands.progress import frame_progress
from kcfcli.commands.running import check_files, finish
from kcfcli.commands.sections import heading
from kcfcli.commands.streaming import StreamingCommand
from kcfcli.core.jobs.settings import Detection, Sampling, Span
from kcfcli.core.trajectories.settings import TrajectorySettings

TABLE = (*options.TEXT, ".npy")


@click.command(
    "trajectories",
    cls=StreamingCommand,
    short_help="Extract improved dense trajectories from a video.",
)
@click.argument("video", type=options.INPUT)
@options.output_option(
    "Write .txt, .txt.gz, .csv or .npy in place of standard output.", (*TABLE, ".gz")
)
@options.span_options
@click.option(
    "--inside",
    type=options.INPUT,
    metavar="BOXES",
    help="Keep only the trajectories whose middle point is in a box of this file.",
)
@click.option(
    "--points",
    type=options.Output(*TABLE),
    metavar="FILE",
    help="Also write each trajectory's points (.txt, .csv or .npy).",
)
@click.option(
    "--homographies",
    type=options.Output(*TABLE),
    metavar="FILE",
    help="Also write the camera's motion in each frame (.txt, .csv or .npy).",
)
@options.render_option("the trajectories as trails")
@options.threads_option
@options.extraction_options
@heading("Masking people")
@click.option(
    "-H",
    "--people",
    type=click.Path(readable=False),
    metavar="FILE|auto",
    help="Ignore people when estimating the camera's motion. Give DenseTrackStab's file of their"
    " boxes, the CSV of `kcf track`, or auto to detect them.",
)
@options.detection_options
def command(
    video: Path,
    output: Path | None,
    span: Span,
    trajectories: TrajectorySettings,
    people: str | None,
    detection: Detection,
    sampling: Sampling,
    inside: Path | None,
    points: Path | None,
    homographies: Path | None,
    render: Path | None,
    threads: int,
) -> None:
    """Extract improved dense trajectories, and write a line for each, as DenseTrackStab does.

    VIDEO is a video file or a folder of numbered images.

    \b
    Examples:
      kcf trajectories video.avi | some-fisher-encoder
      kcf trajectories video.mp4 --max-side 320 -o features.npy --render trails.mp4
    """
    from kcfcli.core.jobs.outputs import FeatureOutput, HomographyOutput, Output, PointOutput
    from kcfcli.core.jobs.video_job import VideoJob, run_job

    if homographies and not trajectories.stabilize:
        raise click.UsageError("--no-stabilize estimates no homographies; drop one of the two.")
    people_file = None if people in (None, "auto") else Path(str(people))
    check_files(video, [output, points, homographies, render], [people_file, inside])
    outputs: list[Output] = [FeatureOutput(output)]
    if points:
        outputs.append(PointOutput(points))
    if homographies:
        outputs.append(HomographyOutput(homographies))
    if render:
        from kcfcli.core.jobs.render import RenderOutput

        outputs.append(RenderOutput(render))
    job = VideoJob(
        video,
        tuple(outputs),
        span,
        trajectories=trajectories,
        sampling=sampling,
        people=options.asked_detection(people, detection) or people_file,
        inside=inside,
        threads=threads,
    )
    with frame_progress(to_stdout=output is None) as progress:
        outcome = run_job(job, progress)
    finish(video, outcome)
