"""Time `kcf batch`: planning and resuming a large dataset, and -j N against -j 1.

    python -m scripts.bench_batch [FOLDER]    # FOLDER has the videos for -j; else generated ones

Each figure is the wall time of a whole command, start-up included. Needs a POSIX system.
"""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

from kcfcli.core.jobs.batch.journal import Journal, Result
from kcfcli.core.jobs.batch.preparation import Request, prepare
from kcfcli.core.jobs.batch.run import BatchRun
from kcfcli.core.jobs.batch.settings import BatchSettings
from kcfcli.core.jobs.batch.task import Delivery, Task
from kcfcli.core.jobs.batch.worker import Attempt
from kcfcli.core.threads import usable_cores

FOLDERS = 400


def measure(*arguments: object) -> tuple[float, float]:
    """Run `kcf batch`, and return its seconds and the peak megabytes of its largest process."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "kcfcli", "batch", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        messages = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(messages)
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - began, usage.ru_maxrss * unit / 1e6


def apart(function: Callable[..., object], *arguments: object) -> None:
    """Call a function in another process: a command's peak memory starts from this one's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(function, arguments)


def pretend_to_process(dataset: Path, output: Path) -> None:
    """Leave the journal of a whole run, with an empty file for each output."""

    def run(_: object, tasks: Iterator[Task], __: object) -> Iterator[tuple[Task, Attempt]]:
        for task in tasks:
            Path(task.stem).parent.mkdir(parents=True, exist_ok=True)
            for suffix in task.recipes:
                Path(task.stem + suffix).touch()
            sizes = {suffix: {suffix: 0} for suffix in task.recipes}
            yield task, Attempt(Delivery(Result("ok", 250, 12345), sizes), seconds=1.5)

    workers = nullcontext(SimpleNamespace(run=run))
    workforce: Any = SimpleNamespace(open=lambda _: workers)
    settings, journal = BatchSettings(output), Journal(output)
    BatchRun(prepare(Request([dataset]), settings, journal), settings, journal).execute(workforce)


def write_samples(folder: Path) -> None:
    from scripts.make_samples import write_dataset

    write_dataset(folder, clips=30)


def time_planning(scratch: Path, files: int) -> None:
    dataset, output = scratch / "many", scratch / "many-out"
    for number in range(files):
        path = dataset / f"class{number % FOLDERS}" / f"video_{number:07}_000010_000020.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    layout = "{:,} files {:14}{:6.2f} s{:6.0f} MB"
    print(layout.format(files, "planned", *measure(dataset, "-o", output, "--dry-run")))
    apart(pretend_to_process, dataset, output)
    print(layout.format(files, "found done", *measure(dataset, "-o", output)))


def time_cores(folder: Path, output: Path, cores: int, runs: int) -> None:
    times: dict[int, list[float]] = {1: [], cores: []}
    for _ in range(runs):
        for count, seconds in times.items():
            seconds.append(measure(folder, "-o", output, "-j", count)[0])
            shutil.rmtree(output)
    for count, seconds in times.items():
        ratio = min(times[1]) / min(seconds)
        print(f"{folder.name}, -j {count}: {min(seconds):6.2f} s  {ratio:.2f}x  (best of {runs})")


@click.command(help=__doc__.splitlines()[0])
@click.argument("folder", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--files", default=100_000, show_default=True, help="Files to plan; 0 skips that.")
@click.option("--cores", default=usable_cores(), show_default=True)
@click.option("--runs", default=3, show_default=True, help="Runs of each -j; 0 skips them.")
def main(folder: Path | None, files: int, cores: int, runs: int) -> None:
    with tempfile.TemporaryDirectory(prefix="kcf-bench-") as name:
        scratch = Path(name)
        if files:
            time_planning(scratch, files)
        if runs:
            if folder is None:
                apart(write_samples, folder := scratch / "samples")
            time_cores(folder, scratch / "out", cores, runs)


if __name__ == "__main__":
    main()
