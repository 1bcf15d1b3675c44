"""`kcf encode`: trajectories to a Fisher vector."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from kcfcli.commands import options, recognition
from kcfcli.commands.progress import frame_progress
from kcfcli.commands.running import finish
from kcfcli.commands.sections import SectionedCommand
from kcfcli.core.encoding.settings import MAX_FRAMES, WHOLE, Grid, PerFrameSettings


@click.command("encode", cls=SectionedCommand)
@click.argument("source", metavar="INPUT", type=click.Path(readable=False))
@click.option(
    "--codebook",
    type=options.INPUT,
    required=True,
    metavar="FILE.npz",
    help="A codebook from `kcf codebook`, or a model from `kcf classify train`.",
)
@options.output_option("Write this .npy file in place of standard output.", (".npy",))
@recognition.descriptors_option
@recognition.pyramid_option
@options.threads_option
@recognition.per_frame_options
@click.option(
    "--frames",
    type=click.IntRange(1, MAX_FRAMES),
    metavar="N",
    help="The number of frames in the video, if INPUT is feature lines.",
)
def command(
    source: str,
    codebook: Path,
    output: Path | None,
    descriptors: tuple[str, ...] | None,
    pyramid: tuple[Grid, ...] | None,
    per_frame: bool,
    framing: PerFrameSettings,
    frames: int | None,
    threads: int,
) -> None:
    """Encode a clip's trajectories as one Fisher vector.

    INPUT is a video, a feature file, or - for lines on standard input. The named clips of
    `kcf batch -o -` give a row each, and their names go in FILE.names.txt.

    \b
    Examples:
      kcf encode video.avi --codebook codebook.npz -o video.npy
      kcf trajectories video.avi | kcf encode - --codebook codebook.npz -o video.npy
    """
    from kcfcli.core.formats.atomic import check_outputs
    from kcfcli.core.jobs.engine.task import Outcome
    from kcfcli.core.jobs.recognition.encode import encode, encode_frames
    from kcfcli.core.jobs.vectors import FrameVectorOutput, load_encoding
    from kcfcli.core.jobs.video_job import VideoJob, run_job

    if per_frame and (descriptors or pyramid not in (None, WHOLE)):
        raise click.UsageError("--per-frame follows the codebook; drop --descriptors, --pyramid.")
    if frames and not per_frame:
        raise click.UsageError("--frames needs --per-frame.")
    if output is None and sys.stdout.isatty():
        raise click.UsageError("A vector is binary; give -o FILE.npy.")
    path = None if source == "-" else Path(source)
    check_outputs([output], [path, codebook])
    asked = recognition.asked_per_frame(per_frame, framing, codebook)
    stored, layout = load_encoding(codebook, descriptors, pyramid)
    with frame_progress() as progress:

        def run(job: VideoJob) -> Outcome:
            return run_job(replace(job, threads=threads), progress)

        if asked:
            outcome = encode_frames(path, FrameVectorOutput(output, stored, asked), frames, run)
        else:
            outcome = encode(path, stored, layout, output, run)
    finish(path or "standard input", outcome)
