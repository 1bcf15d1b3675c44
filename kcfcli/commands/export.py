"""`kcf export`: deliver tracks in another tool's format, or as pictures."""

import logging
from pathlib import Path

import click

from kcfcli.commands import options
from kcfcli.commands.progress import frame_progress
from kcfcli.commands.running import DAMAGED, check_files
from kcfcli.core.jobs.settings import EXPORT_ENDINGS, Export
from kcfcli.core.video.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES

log = logging.getLogger(__name__)


@click.command("export", short_help="Write tracks for CVAT, as a training set, or as pictures.")
@click.argument("video", type=options.INPUT)
@click.argument("boxes", type=options.INPUT)
@options.gathered(
    "settings",
    Export,
    click.option(
        "--to",
        "format",
        type=click.Choice(list(EXPORT_ENDINGS), case_sensitive=False),
        required=True,
        help="The format, from the list above.",
    ),
    options.field_option(
        Export,
        "every",
        "--every",
        metavar="N",
        help="Take every Nth frame, for coco, yolo and crops.",
    ),
    options.field_option(
        Export, "label", "--label", metavar="NAME", help="The class of targets that have no label."
    ),
    options.field_option(
        Export,
        "images",
        "--images/--no-images",
        help="Write the frames too, for coco, yolo and mot.",
    ),
)
@click.option(
    "-o",
    "--output",
    type=options.INPUT,
    required=True,
    metavar="OUT",
    help="The file or folder to write.",
)
@options.threads_option
def command(video: Path, boxes: Path, settings: Export, output: Path, threads: int) -> None:
    """Export the BOXES that `kcf track` found in a VIDEO.

    \b
    FORMAT  OUT
    cvat    CVAT for video 1.1, as NAME.xml
    coco    a training set with its images, as a new folder or NAME.zip
    yolo    the same, in Ultralytics' layout
    mot     a MOTChallenge sequence with its truth, as a new folder or NAME.zip
    crops   a folder of images for each target, in a new folder or NAME.zip
    strips  a row of crops for each target, as NAME.png
    video   the boxes drawn on the video, as NAME.mp4

    \b
    Examples:
      kcf export video.mp4 boxes.csv --to strips -o check.png
      kcf export video.mp4 boxes.csv --to yolo --every 5 --label person -o people
    """
    endings, ending = EXPORT_ENDINGS[settings.format], output.suffix.lower()
    promises_a_file = ending in options.DATA_ENDINGS | VIDEO_SUFFIXES | IMAGE_SUFFIXES
    if ending not in endings and (promises_a_file or "" not in endings):
        kinds = " or ".join(f"NAME{each}" if each else "a folder" for each in endings)
        raise click.UsageError(f"--to {settings.format} can't write {output}; give -o {kinds}.")

    from kcfcli.core.jobs.export import Exporter
    from kcfcli.core.video.opening import open_video

    check_files(video, [output], [boxes])
    source = open_video(video)
    with frame_progress() as progress:
        Exporter(source, boxes, settings, threads, progress).write(output)
    for note in source.notes:
        log.warning("%s: %s.", video, note)
    if source.damage:
        log.warning("%s: damaged %s.", video, source.damage)
        click.get_current_context().exit(DAMAGED)
