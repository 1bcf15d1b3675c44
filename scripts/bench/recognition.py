"""From video to label with each preset, on short clips and on 1080p, with one core and with two."""

import tempfile
import time
from pathlib import Path

from kcfcli.core.jobs.engine.discovery import find_videos
from kcfcli.core.trajectories.settings import PRESETS
from kcfcli.core.video.opening import open_video
from scripts.bench.clips import FOLDER
from scripts.bench.measure import KCF, print_table, run
from scripts.make_samples import moving_scene, write_dataset, write_video

CLIPS_A_CLASS = 60
LARGE, LARGE_FRAMES, LARGE_RATE = (1920, 1080), 900, 60
CORES = 1, 2


def report(videos: Path | None) -> None:
    """Time `classify predict` on generated clips or on `videos`, under generated clips' models."""
    training = _dataset("training", 4)
    short = videos or _dataset("short", CLIPS_A_CLASS)
    with tempfile.TemporaryDirectory() as folder:
        models = {preset: Path(folder, f"{preset}.npz") for preset in PRESETS}
        for preset, model in models.items():
            run(*KCF, "classify", "train", training, "--preset", preset, "-o", model)
        cases = [(short, preset) for preset in PRESETS] + [(_large_video(), "fast")]
        header = ["Input", "Preset", "Decoding alone", *(f"-j {cores}" for cores in CORES), "MB"]
        rows = (_row(inputs, preset, models[preset]) for inputs, preset in cases)
        print_table("Frames a second of `classify predict`, with start-up", header, rows)


def _row(inputs: Path, preset: str, model: Path) -> list[str]:
    paths, began = [Path(video.path) for video in find_videos([inputs])], time.perf_counter()
    frames = sum(1 for path in paths for _ in open_video(path).pictures())
    decoding = time.perf_counter() - began
    command, runs = (*KCF, "classify", "predict", model, inputs), 3 if preset == "fast" else 1
    costs = [run(*command, "-j", cores, runs=runs) for cores in CORES]
    rates = [f"{frames / seconds:,.0f}" for seconds in (decoding, *(c.seconds for c in costs))]
    size = "{}×{}".format(*open_video(paths[0]).size)
    return [f"{len(paths)} of {size}", preset, *rates, f"{costs[0].megabytes:.0f}"]


def _dataset(name: str, clips: int) -> Path:
    folder = FOLDER / f"recognition_{name}"
    if not folder.exists():
        write_dataset(draft := folder.with_suffix(".draft"), clips)
        draft.rename(folder)
    return folder


def _large_video() -> Path:
    path = FOLDER / "recognition_1080p60.mp4"
    if not path.exists():
        scene = moving_scene("circle", *LARGE, LARGE_FRAMES, seed=7)
        write_video(path.with_suffix(".draft.mp4"), scene, LARGE_RATE).rename(path)
    return path
