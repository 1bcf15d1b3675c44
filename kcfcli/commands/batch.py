"""`kcf batch`: every video under some folders, on all cores, resuming where it left off."""

import gc
import logging
import sys
from pathlib import Path
from typing import Any

import click

from kcfcli.commands import options, recognition
from kcfcli.commands.progress import video_progress
from kcfcli.commands.running import DAMAGED, FAILED
from kcfcli.commands.sections import heading
from kcfcli.commands.streaming import StreamingCommand
from kcfcli.core.encoding.settings import PerFrameSettings
from kcfcli.core.formats.features.kinds import FEATURE_FORMATS, INCOMPLETE
from kcfcli.core.jobs.batch.settings import DEFAULT_OUTPUT, BatchSettings
from kcfcli.core.jobs.engine.task import STALL_SECONDS
from kcfcli.core.jobs.settings import Detection
from kcfcli.core.tracking.box import Box

STATUSES = ("ok", "empty", "damaged", "failed")

log = logging.getLogger(__name__)


def _switch(flag: str, help: str) -> options.Decorator:
    return click.option(flag, is_flag=True, help=help)


@click.command(
    "batch", cls=StreamingCommand, short_help="Track and extract over whole folders of videos."
)
@click.argument("inputs", nargs=-1, type=options.INPUT, metavar="DIR...")
@click.option(
    "-o",
    "--output",
    type=options.INPUT,
    callback=lambda _, __, path: None if path == Path("-") else path,
    default=DEFAULT_OUTPUT,
    show_default=True,
    metavar="OUTDIR",
    help="The folder for the results. With -, the feature lines go to standard output.",
)
@options.jobs_option()
@_switch("--dry-run", "Print the videos that would be processed, and write nothing.")
@_switch("--force", "Redo every video, and replace outputs that were made from another source.")
@heading("What to write")
@click.option(
    "--only",
    type=click.Choice(["boxes", "features"]),
    help="Only track, or only extract trajectories.",
)
@click.option(
    "--feature-format",
    type=click.Choice(FEATURE_FORMATS),
    help="The format of the feature files; txt by default.",
)
@click.option(
    "--codebook",
    type=options.INPUT,
    metavar="FILE",
    help="Write each video's Fisher vector, under this codebook, in place of its features.",
)
@click.option(
    "--pipe",
    metavar="'COMMAND {}'",
    help="Feed each video's feature lines to a command. {} stands for the video's path in OUTDIR.",
)
@_switch("--no-names", "With -o -, leave out the line `# NAME` before each video.")
@_switch("--render", "Also draw the boxes and trails on each video.")
@_switch("--points", "Also write each trajectory's points.")
@_switch("--homographies", "Also write the camera's motion in each frame.")
@_switch("--inside", "Keep only the trajectories whose middle point is in a tracked box.")
@heading("Which videos and frames")
@click.option(
    "--include",
    multiple=True,
    metavar="PATTERN",
    help="Take only the videos or folders that match, as '*.avi' or 'train/run*'. May be repeated.",
)
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Leave out those that match.")
@click.option(
    "--list",
    "listing",
    type=options.INPUT,
    metavar="FILE",
    help="Take the videos that a file names, one a line, in place of searching DIR.",
)
@options.span_options
@heading("Clusters and long runs")
@click.option("--shard", metavar="I/N", help="Divide the videos into N shares, and do share I.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option(
    "--stall-timeout",
    type=click.IntRange(min=1),
    default=STALL_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Give up on a video that makes no progress for this long.",
)
@options.extraction_options
@recognition.per_frame_options
@heading("Masking people")
@click.option(
    "-H",
    "--people",
    type=click.Choice(["auto"]),
    help="Detect people, and ignore them when estimating the camera's motion. Without this, their"
    " boxes are read from clip.bb, if that is beside clip.mp4.",
)
@options.detection_options
@heading("Tracking")
@options.box_options
@options.box_format_option
@options.tracker_options
@click.pass_context
def command(
    context: click.Context,
    inputs: tuple[Path, ...],
    output: Path | None,
    pipe: str | None,
    no_names: bool,
    cores: int | None,
    codebook: Path | None,
    per_frame: bool,
    framing: PerFrameSettings,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    listing: Path | None,
    dry_run: bool,
    force: bool,
    shard: str | None,
    scheduler: str | None,
    stall_timeout: int,
    bbox: tuple[Box, ...],
    bbox_file: Path | None,
    people: str | None,
    detection: Detection,
    **per_video: Any,
) -> None:
    """Extract trajectories from every video under DIR, and track those that have a box.

    The results go in OUTDIR, in the same folders as the videos, and report.csv says how each video
    went. To track an object in clip.mp4, put its box in clip.bbox.txt beside it. To resume, run the
    same command again: it does only what is missing, failed or out of date.

    \b
    Examples:
      kcf batch ./dataset/
      kcf batch train test --codebook codebook.npz -o vectors
      kcf batch dataset --pipe 'some-fisher-encoder {}.fv'
      kcf batch dataset --feature-format npy --shard $SLURM_ARRAY_TASK_ID/20
    """
    from kcfcli.core.jobs.batch.pipe import Pipe
    from kcfcli.core.jobs.batch.plan import Plan
    from kcfcli.core.jobs.batch.report import REPORT
    from kcfcli.core.jobs.batch.run import BatchRun
    from kcfcli.core.jobs.batch.selection import Selection, parse_shard
    from kcfcli.core.jobs.engine.cluster import Cluster
    from kcfcli.core.jobs.engine.pool import Pool

    if not inputs and listing is None:
        raise click.UsageError("Name a folder of videos, or give --list FILE.")
    if bbox and bbox_file:
        raise click.UsageError("Give --bbox or --bbox-file, not both.")
    if no_names and output is not None:
        raise click.UsageError("--no-names needs -o -.")
    if scheduler and output is None:
        raise click.UsageError("-o - streams from this machine only; drop it or --scheduler.")
    if context.meta.get("debug"):
        logging.getLogger("kcfcli").setLevel(logging.DEBUG)

    settings = BatchSettings(
        output or DEFAULT_OUTPUT,
        detection=options.asked_detection(people, detection),
        pipe=None if pipe is None else Pipe.parse(pipe),
        stream=output is None,
        names=not no_names,
        per_frame=recognition.asked_per_frame(per_frame, framing, codebook),
        **per_video,
    )
    if codebook:
        typed = options.typed_fields(settings.trajectories, settings.sampling)
        settings = settings.with_codebook(codebook, typed)
    share = Selection.shard if shard is None else parse_shard(shard)
    gc.set_threshold(100_000)  # Else a third of a large plan's time goes on looking for garbage.
    plan = Plan(
        Selection(inputs, listing, include, exclude, share, bbox, bbox_file), settings, force
    )
    if dry_run:
        for task in plan.tasks:
            sys.stdout.buffer.write(task.clip.name.encode(errors="surrogateescape") + b"\n")
        sys.stdout.flush()
        log.info("%d to do, %d already done.", len(plan.tasks), plan.done.total())
        return

    if people and plan.tasks and not scheduler:
        from kcfcli.core.people.detector import Detector

        Detector(detection.model)  # One download, or one refusal, and not one for each worker.
    at_once = 1 if settings.stream else len(plan.tasks)  # A stream has all cores on one video.
    if scheduler and plan.tasks:
        pool: Pool = Cluster(scheduler, cores, stall_timeout)
    else:
        pool = Pool(cores, at_once, stall_timeout)
    with video_progress(len(plan.tasks), to_stdout=settings.stream) as progress:
        run = BatchRun(plan, progress)
        run.execute(pool)
    if settings.stream and run.statuses["failed"] == run.statuses.total() > 0:
        sys.stdout.buffer.write(INCOMPLETE)  # Else there may be no lines, as of a still video.
    counts = [f"{run.statuses[status]} {status}" for status in STATUSES if run.statuses[status]]
    resumed = f" ({plan.done.total()} already done)" if plan.done else ""
    log.info("%s%s. See %s.", ", ".join(counts) or "No videos", resumed, settings.output / REPORT)
    context.exit(FAILED if run.statuses["failed"] else DAMAGED if run.statuses["damaged"] else 0)
