"""Run the benchmarks, on an idle machine, and print their tables."""

from pathlib import Path

import click
import cv2

from kcfcli.core.jobs.engine.discovery import find_videos
from scripts.bench import (
    batch,
    clips,
    encoding,
    recognition,
    seeking,
    start_up,
    svm,
    sweep,
    tracking,
    trajectories,
)

PARTS = (
    "trajectories",
    "tracking",
    "seeking",
    "start-up",
    "batch",
    "encoding",
    "recognition",
    "svm",
    "sweep",
)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option(
    "--videos",
    type=click.Path(exists=True, path_type=Path),
    help="A folder of videos to use in place of generated ones.",
)
@click.option(
    "--densetrackstab",
    type=click.Path(exists=True, path_type=Path),
    help="The original program, to time beside ours.",
)
@click.option("--case", default="", help="Sweep only the cases whose names hold this text.")
def main(
    parts: tuple[str, ...], videos: Path | None, densetrackstab: Path | None, case: str
) -> None:
    cv2.setNumThreads(1)

    def chosen(*generated: tuple[int, int, int]) -> list[Path]:
        if videos:
            return [Path(video.path) for video in find_videos([videos])]
        return [clips.generated(*shape) for shape in generated]

    for part in parts or PARTS:
        match part:
            case "trajectories":
                original = densetrackstab and densetrackstab.resolve()
                trajectories.report(chosen((320, 240, 300), (1280, 720, 60)), original)
            case "tracking":
                tracking.report(chosen((320, 240, 1000), (1280, 720, 300), (1920, 1080, 300)))
            case "seeking":
                seeking.report(chosen() or [clips.looped(clips.generated(1920, 1080, 250), 60)])
            case "start-up":
                start_up.report()
            case "batch":
                batch.report(videos)
            case "encoding":
                encoding.report(chosen((640, 480, 600)))
            case "recognition":
                recognition.report(videos)
            case "svm":
                svm.report()
            case "sweep":
                sweep.report(case)


if __name__ == "__main__":
    main()
