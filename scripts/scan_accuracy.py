"""Measure how well a scan labels frames, beside the accuracy on the same clips one by one.

python -m scripts.scan_accuracy ucf11/ ucf11.csv --preset fast --cache cache/

Each group of the labels is held out in turn, and its clips are joined in random order.
"""

import tempfile
from pathlib import Path

import click
import numpy as np

from kcfcli import ActionClassifier
from kcfcli.core.jobs.recognition.dataset import load_dataset
from kcfcli.core.video.opening import open_video
from kcfcli.core.video.resizing import resized
from scripts.make_samples import write_video


def join(paths: np.ndarray, video: Path) -> list[int]:
    """Write clips as one video with the first's size and rate, and return their lengths."""
    sources = [open_video(Path(path)) for path in paths]
    size, rate = sources[0].size, round(sources[0].rate or 25)
    write_video(video, (resized(p.bgr, size) for each in sources for p in each.pictures()), rate)
    return [each.count() or 0 for each in sources]


@click.command(help=__doc__.splitlines()[0])
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("labels", type=click.Path(exists=True, path_type=Path))
@click.option("--group", "chosen", multiple=True, help="Hold out only this group.")
@click.option("--preset", default="exact", show_default=True)
@click.option("--cache", type=click.Path(path_type=Path))
@click.option("-j", "--jobs", "n_jobs", default=-1, help="All cores by default.")
def main(folder: Path, labels: Path, chosen: tuple[str, ...], **options: object) -> None:
    dataset = load_dataset(folder, labels)
    paths = np.array([clip.path for clip in dataset.clips])
    truths, groups = np.array(dataset.labels), np.array(dataset.groups)
    click.echo("group  clips  clips by length  frames  segments  true segments")
    for group in chosen or np.unique(groups):
        trained = groups != group
        tested = np.random.default_rng(0).permutation(np.flatnonzero(~trained))
        model = ActionClassifier(**options).fit(paths[trained], truths[trained], groups[trained])
        is_right = model.predict(paths[tested]) == truths[tested]
        with tempfile.TemporaryDirectory() as scratch:
            lengths = join(paths[tested], video := Path(scratch, "joined.avi"))
            segments = model.set_params(cache=None).scan(video)
        truth = np.repeat(truths[tested], lengths)
        right = sum((truth[s.start : s.end + 1] == s.label).sum() for s in segments.itertuples())
        click.echo(
            f"{group:5}  {is_right.mean():.3f}  {np.average(is_right, weights=lengths):15.3f}"
            f"  {right / len(truth):6.3f}  {len(segments):8}"
            f"  {1 + np.count_nonzero(truth[1:] != truth[:-1]):13}"
        )


if __name__ == "__main__":
    main()
