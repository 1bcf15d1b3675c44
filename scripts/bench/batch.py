"""`kcf batch`: planning and resuming a large dataset, and all cores against one."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kcfcli.core.jobs.batch.plan import Plan
from kcfcli.core.jobs.batch.run import BatchRun
from kcfcli.core.jobs.batch.selection import Selection
from kcfcli.core.jobs.batch.settings import BatchSettings
from kcfcli.core.jobs.engine.task import Outcome, Task
from kcfcli.core.threads import usable_cores
from scripts.bench.measure import KCF, print_table, run
from scripts.make_samples import write_dataset

FILES, FOLDERS = 100_000, 400
RUNS = 2


def report(videos: Path | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print_table(f"A batch of {FILES:,} files", ["", "Seconds", "MB"], _planning(scratch))
        if videos is None:
            write_dataset(videos := scratch / "samples", clips=30)
        print_table(f"`kcf batch {videos.name}`", ["-j", "s", "Speed"], _cores(videos, scratch))


def _planning(scratch: Path) -> Iterator[list[str]]:
    dataset, output = scratch / "many", scratch / "many-out"
    for number in range(FILES):
        path = dataset / f"class{number % FOLDERS}" / f"video_{number:07}_000010_000020.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    planned = run(*KCF, "batch", dataset, "-o", output, "--dry-run", runs=RUNS)
    _pretend_to_process(dataset, output)
    done = run(*KCF, "batch", dataset, "-o", output, runs=RUNS)
    for name, cost in {"Planned": planned, "Found done": done}.items():
        yield [name, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"]


def _cores(videos: Path, scratch: Path) -> Iterator[list[object]]:
    times: dict[int, list[float]] = {1: [], usable_cores(): []}
    for _ in range(RUNS):
        for cores, seconds in times.items():
            seconds.append(run(*KCF, "batch", videos, "-o", scratch / "out", "-j", cores).seconds)
            shutil.rmtree(scratch / "out")
    for cores, seconds in times.items():
        yield [cores, f"{min(seconds):.1f}", f"{min(times[1]) / min(seconds):.2f}×"]


def _pretend_to_process(dataset: Path, output: Path) -> None:
    """Leave the journal of a whole run, with an empty file for each output."""
    settings = BatchSettings(output)

    def deliver(_: object, tasks: Iterator[Task], __: object) -> Iterator[tuple[Task, Outcome]]:
        for task in tasks:
            stem = settings.stem(task.clip)
            Path(stem).parent.mkdir(parents=True, exist_ok=True)
            for suffix in task.outputs:
                Path(stem + suffix).touch()
            sizes = dict.fromkeys(task.outputs, 0)
            yield task, Outcome("ok", 250, 12345, seconds=1.5, value=sizes)

    pool: Any = SimpleNamespace(run=deliver, close=lambda: None)
    BatchRun(Plan(Selection((dataset,)), settings)).execute(pool)
