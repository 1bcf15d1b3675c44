"""Every feature through each way in, on an input and on one ten times as long.

Time should grow at most tenfold and memory hardly at all, and no option should cost much more than
its work explains.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from kcfcli.core.video.opening import open_video
from scripts.bench import clips
from scripts.bench.measure import KCF, print_table, run

SHORT, LONG = 100, 1000  # frames
TEN_MINUTES = 15_000
Command = tuple[object, ...]


def report(only: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cases = {name: case for name, case in _cases(Path(scratch)).items() if only in name}
        header = ["Case", "Frames", "CPU s", "MB", "Ten times: CPU s", "MB"]
        print_table("Sweep, on one core", header, _rows(cases))


def _rows(cases: dict[str, tuple[int, Callable[[int], Command]]]) -> Iterator[list[object]]:
    for name, (length, command) in cases.items():
        short, long = run(*command(length), runs=2), run(*command(10 * length))
        figures = [f"{cost.cpu_seconds:.2f} | {cost.megabytes:.0f}" for cost in (short, long)]
        yield [name, length, *figures]


def _cases(out: Path) -> dict[str, tuple[int, Callable[[int], Command]]]:
    """Return each case's shorter length, and its command for any length."""
    codebook = out / "codebook.npz"
    run(*KCF, "codebook", _clip(SHORT), _clip(LONG), "--window", 20, "-o", codebook)

    def on(
        verb: str, *options: object, size: tuple[int, int] = (320, 240)
    ) -> Callable[[int], Command]:
        def command(length: int) -> Command:
            video = clips.generated(*size, length)
            box = [clips.bbox_option(video)] if verb == "track" else []
            source = video.parent if verb == "batch" else video
            return _kcf(verb, source, *box, *options)

        return command

    def extract(*options: object, size: tuple[int, int] = (320, 240)) -> Callable[[int], Command]:
        return on("trajectories", *options, size=size)

    def batch(*options: object) -> Callable[[int], Command]:
        return on("batch", "--force", "-o", out / "batch", *options)

    def encode(*options: object) -> Callable[[int], Command]:
        return on("encode", "--codebook", codebook, "-o", out / "vector.npy", *options)

    def python(call: str) -> Callable[[int], Command]:
        script = f"import kcfcli, sys; video = sys.argv[1]; {call}"
        return lambda length: (sys.executable, "-c", script, _clip(length))

    def late(verb: str) -> Callable[[int], Command]:
        return lambda length: (*on(verb)(length), "-S", length - 30)

    return {
        "`trajectories`, from one second": (25, extract()),
        "`trajectories`": (SHORT, extract()),
        "`trajectories`, up to ten minutes": (TEN_MINUTES // 10, extract()),
        "`trajectories`, 360×640 portrait": (SHORT, extract(size=(360, 640))),
        "`trajectories`, 4K": (18, extract(size=(3840, 2160))),
        "`trajectories --max-side 320`, 4K": (18, extract("--max-side", 320, size=(3840, 2160))),
        "`trajectories`, image folder": (SHORT, lambda n: _kcf("trajectories", _images(n))),
        "`trajectories`, last 30 frames": (TEN_MINUTES // 10, late("trajectories")),
        "`trajectories --fps 12.5`": (SHORT, extract("--fps", 12.5)),
        "`trajectories --no-stabilize`": (SHORT, extract("--no-stabilize")),
        "`trajectories -L 45`": (SHORT, extract("-L", 45)),
        "`trajectories -W 2`": (SHORT, extract("-W", 2)),
        "`trajectories -N 64`": (SHORT, extract("-N", 64)),
        "`trajectories -s 4`": (SHORT, extract("-s", 4)),
        "`trajectories -t 15`": (SHORT, extract("-t", 15)),
        "`trajectories --keypoints orb`": (SHORT, extract("--keypoints", "orb")),
        "`trajectories --keypoints sift`": (SHORT, extract("--keypoints", "sift")),
        **{
            f"`trajectories -o f.{kind}`": (SHORT, extract("-o", out / f"f.{kind}"))
            for kind in ("txt", "txt.gz", "csv", "npy")
        },
        "`trajectories --points --homographies`": (
            SHORT,
            extract("--points", out / "points.csv", "--homographies", out / "h.txt"),
        ),
        "`trajectories --render f.mp4`": (SHORT, extract("--render", out / "f.mp4")),
        "`trajectories --render f.png`": (SHORT, extract("--render", out / "f.png")),
        "`track`": (SHORT, on("track")),
        "`track`, up to ten minutes": (TEN_MINUTES // 10, on("track")),
        "`track --method classic`, the same": (TEN_MINUTES // 10, on("track", "--method=classic")),
        "`track`, 4K": (18, on("track", size=(3840, 2160))),
        "`track`, 50 targets": (SHORT, on("track", *_boxes(49))),
        "`track`, last 30 frames": (TEN_MINUTES // 10, late("track")),
        "`track --start-image`, near the end": (
            TEN_MINUTES // 10,
            lambda n: _kcf("track", _clip(n), "--bbox=60,40,30,30", "--start-image", _still(n)),
        ),
        "`track --render f.mp4`": (SHORT, on("track", "--render", out / "f.mp4")),
        "`encode`": (SHORT, encode()),
        "`encode --pyramid`, six cells": (SHORT, encode("--pyramid", "1x1x1,1x3x1,1x1x2")),
        "`encode --per-frame`": (SHORT, encode("--per-frame")),
        "`batch`, boxes and text": (SHORT, batch()),
        "`batch --only boxes`": (SHORT, batch("--only", "boxes")),
        "`batch --codebook`": (SHORT, batch("--codebook", codebook)),
        "`batch --render`": (SHORT, batch("--render")),
        "`batch -o -`": (SHORT, lambda n: _kcf("batch", _clip(n).parent, "--only=features", "-o-")),
        "`kcfcli.trajectories`": (
            SHORT,
            python("sum(map(len, kcfcli.trajectories(video, threads=1)))"),
        ),
        "`kcfcli.track`": (SHORT, python("kcfcli.track(video, (120, 80, 60, 60), threads=1)")),
    }


def _kcf(*arguments: object) -> Command:
    return (*KCF, *arguments, "--threads", 1)


def _clip(length: int) -> Path:
    return clips.generated(320, 240, length)


def _boxes(count: int) -> list[str]:
    corners = np.random.default_rng(0).integers(0, (280, 200), (count, 2))
    return [f"--bbox={x},{y},40,40" for x, y in corners]


def _images(length: int) -> Path:
    folder = clips.FOLDER / f"images_{length}"
    if not (folder / f"{length}.jpg").exists():
        folder.mkdir(exist_ok=True)
        for number, frame in enumerate(clips.frames(_clip(length)), start=1):
            cv2.imwrite(str(folder / f"{number}.jpg"), frame)
    return folder


def _still(length: int) -> Path:
    path = clips.FOLDER / f"still_{length}.jpg"
    picture = next(open_video(_clip(length)).pictures(length - 30))
    cv2.imwrite(str(path), cv2.resize(picture.bgr, None, fx=0.5, fy=0.5))
    return path
