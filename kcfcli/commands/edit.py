"""`kcf edit`: check and correct tracks in a window."""

import logging
import shlex
from pathlib import Path

import click

from kcfcli.commands import options
from kcfcli.commands.running import check_files
from kcfcli.commands.sections import SectionedCommand, heading
from kcfcli.core.tracking.settings import TrackerSettings

log = logging.getLogger(__name__)


@click.command(
    "edit", cls=SectionedCommand, short_help="Draw, check and correct tracks in a window."
)
@click.argument("video", type=options.INPUT)
@click.argument("keys", type=options.INPUT, metavar="KEYS.csv")
@click.option(
    "--from",
    "start",
    type=options.INPUT,
    metavar="BOXES",
    help="Start a new KEYS.csv with the boxes of this file, in any format.",
)
@options.threads_option
@heading("Tracking")
@options.tracker_options
def command(
    video: Path, keys: Path, start: Path | None, threads: int, tracker: TrackerSettings
) -> None:
    """Draw keyframes on a VIDEO, and see the tracks that follow from them.

    KEYS.csv is a box file, which need not exist yet. Every change is saved in it at once. With the
    same tracker options, `kcf track` gives the tracks that the window showed.

    \b
    Example:
      kcf edit video.mp4 keys.csv
      kcf track video.mp4 --bbox-file keys.csv -o boxes.csv
    """
    if keys.suffix.lower() not in (".csv", ".txt"):
        raise click.UsageError(
            f"Keyframes are saved as CSV, so {keys} can't hold them. Name a file such as keys.csv;"
            " to start it from boxes in another format, add --from BOXES."
        )

    from kcfcli.core.formats.boxes import read_marks
    from kcfcli.core.formats.keyframes import KeyframeFile
    from kcfcli.core.jobs.interactive import edit_marks
    from kcfcli.core.video.opening import open_video

    check_files(video, [keys], [start])
    source, file = open_video(video), KeyframeFile(keys)
    if start and file.marks:
        raise click.UsageError(f"{keys} has keyframes already; drop --from, or name a new file.")
    edit_marks(source, file, read_marks(start).marks_for(source) if start else (), tracker, threads)
    if source.damage:
        log.warning("%s: damaged %s.", video, source.damage)
    if file.marks:
        track = shlex.join(
            ["kcf", "track", str(video), "--bbox-file", str(keys), "-o", "boxes.csv"]
        )
        same = "" if tracker == TrackerSettings() else ", add the same tracker options to"
        log.info("the keyframes are saved. For the tracks%s: %s", same, track)
