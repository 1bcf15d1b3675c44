"""Score a tracker on annotated sequences from many perturbed starts.

python -m scripts.tracking_robustness FOLDER [--method classic] [NAME ...]

FOLDER holds NAME.mp4 with NAME.truth.txt, or NAME/img/ with NAME/groundtruth_rect.txt. One run of
a tracker turns on chance events, so judge a change by the mean of all these.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.boxes import read_boxes
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.scores import score
from kcfcli.core.tracking.settings import METHODS
from kcfcli.core.tracking.tracker import Tracker
from kcfcli.core.video.opening import open_video


class Start(NamedTuple):
    """How a run begins and goes on.

    Attributes:
        shift: The first box's error along x and y, in its own sizes.
        size: A factor on the first box's sides.
        skipped: The share of the frames that is left out at the beginning.
        step: Frames from one update to the next; backwards from the end if negative.
    """

    shift: tuple[float, float] = (0, 0)
    size: float = 1
    skipped: float = 0
    step: int = 1


PERTURBATIONS = {
    "plain": [Start()],
    "shifted": [Start(shift=(0.1, 0.1)), Start(shift=(-0.1, -0.1))],
    "resized": [Start(size=0.9), Start(size=1.1)],
    "later": [Start(skipped=1 / 3), Start(skipped=2 / 3)],
    "reversed": [Start(step=-1)],
    "halved": [Start(step=2)],
}


def sequences(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Yield each video or image folder with its truth."""
    for truth in sorted(folder.glob("*.truth.txt")):
        yield truth.with_name(truth.name.removesuffix("truth.txt") + "mp4"), truth
    for truth in sorted(folder.glob("*/groundtruth_rect.txt")):
        yield truth.parent, truth


def read_sequence(video: Path, truth: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Return all the frames and their (n, 4) true boxes."""
    frames = [picture.bgr for picture in open_video(video).pictures()]
    (track,) = read_boxes(truth).tracks().values()
    if len(track) != len(frames):
        raise KcfError(f"{video} has {len(frames)} frames but {truth} has {len(track)} boxes.")
    return frames, np.array([entry.box for entry in track.values()])


def run(frames: Sequence[np.ndarray], truth: np.ndarray, start: Start, method: str) -> float:
    """Return the success AUC of one run, which begins where the target is first visible."""
    numbers = np.arange(len(frames))[:: start.step]
    numbers = numbers[int(start.skipped * len(numbers)) :]
    numbers = numbers[(truth[numbers, 2:] > 0).all(axis=1).argmax() :]
    true = Box(*truth[numbers[0]])
    x, y = np.add(true.centre, np.multiply(start.shift, true[2:]))
    box = Box.around(x, y, start.size * true.w, start.size * true.h)
    tracker = Tracker(frames[numbers[0]], box, method)
    boxes = [box, *(tracker.update(frames[number]).box for number in numbers[1:])]
    return score(boxes, truth[numbers]).auc


def _print_row(name: str, figures: Sequence[float]) -> None:
    """Print the figure of each kind of run, and the mean of those that are perturbed."""
    click.echo(f"{name:20}" + "".join(f"{x:10.3f}" for x in [*figures, np.mean(figures[1:])]))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--method", type=click.Choice(METHODS), default=METHODS[0], show_default=True)
def main(folder: Path, names: tuple[str, ...], method: str) -> None:
    found = {video.name.removesuffix(".mp4"): (video, truth) for video, truth in sequences(folder)}
    if missing := [name for name in names if name not in found]:
        raise click.UsageError(f"{folder} has no sequence named {missing[0]}.")
    if not found:
        raise click.UsageError(f"{folder} has no NAME.truth.txt or NAME/groundtruth_rect.txt.")
    click.echo(" " * 20 + "".join(f"{kind:>10}" for kind in [*PERTURBATIONS, "perturbed"]))
    rows = []
    for name in names or found:
        try:
            frames, truth = read_sequence(*found[name])
            runs = [
                [run(frames, truth, start, method) for start in starts]
                for starts in PERTURBATIONS.values()
            ]
        except KcfError as error:
            raise click.ClickException(f"{name}: {error}") from None
        rows.append([np.mean(aucs) for aucs in runs])
        _print_row(name, rows[-1])
    _print_row("mean", np.mean(rows, axis=0))


if __name__ == "__main__":
    main()
