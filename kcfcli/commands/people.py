"""`kcf people`: person boxes for `-H`."""

from pathlib import Path

import click

from kcfcli.commands import options
from kcfcli.commands.progress import frame_progress
from kcfcli.commands.running import check_files, finish
from kcfcli.core.jobs.settings import Detection


@click.command("people", short_help="Detect people, for masking them.")
@click.argument("video", type=options.INPUT)
@options.output_option("Write the boxes here in place of standard output.")
@options.detection_options
@options.render_option("the boxes")
@options.threads_option
def command(
    video: Path, output: Path | None, detection: Detection, render: Path | None, threads: int
) -> None:
    """Detect people, whose motion can be mistaken for the camera's.

    VIDEO is a video file or a folder of numbered images. This command needs PyTorch, which
    `pip install ".[people]"` adds.

    \b
    Example:
      kcf people video.avi -o video.bb && kcf trajectories video.avi -H video.bb
    """
    from kcfcli.core.jobs.outputs import Output, PeopleOutput
    from kcfcli.core.jobs.render import RenderOutput
    from kcfcli.core.jobs.video_job import VideoJob, run_job

    check_files(video, [output, render])
    outputs: list[Output] = [PeopleOutput(output)]
    if render:
        outputs.append(RenderOutput(render))
    job = VideoJob(video, tuple(outputs), detection=detection, threads=threads)
    with frame_progress(to_stdout=output is None) as progress:
        outcome = run_job(job, progress)
    finish(video, outcome)
