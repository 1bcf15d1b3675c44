"""Timing whole commands, and printing tables of the results."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import click

KCF = (sys.executable, "-m", "kcfcli")
MEGABYTES_A_UNIT = (1 if sys.platform == "darwin" else 1024) / 1e6  # of ru_maxrss
# A process's peak memory starts from its parent's, so a small process starts the command.
LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    """Wall time, the CPU time of all its processes, and the peak memory of the largest."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def run(*command: object, runs: int = 1) -> Cost:
    """Return the least cost of a command over some runs. Needs a POSIX system."""
    costs = []
    for _ in range(runs):
        launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
        done = subprocess.run(launch, capture_output=True, text=True, check=False)
        if done.returncode:
            raise click.ClickException(f"{' '.join(launch[4:])} failed: {done.stderr}")
        *seconds, peak = map(float, done.stdout.split())
        costs.append(Cost(*seconds, peak * MEGABYTES_A_UNIT))
    return Cost(*map(min, zip(*costs, strict=True)))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    click.echo(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        click.echo(f"| {' | '.join(map(str, row))} |")
