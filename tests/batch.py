"""Running `kcf batch` as a real process, and looking at what it leaves."""

import csv
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.running import run

KCF = [sys.executable, "-m", "kcfcli"]
PYTHON = shlex.quote(sys.executable)
PATIENCE = 300  # seconds; enough to compile on a busy machine


def kcf(*arguments, status=0, prefix=(), **options):
    """Run a command to its end, and check its exit status."""
    done = subprocess.run(
        [*prefix, *KCF, *arguments], capture_output=True, timeout=PATIENCE, **options
    )
    done.stderr = done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def to_do(*arguments):
    """The videos that `kcf batch` would process."""
    return run("batch", "--dry-run", *arguments).stdout.splitlines()


def touch(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def read_report(folder="kcf-out"):
    """The report's rows by video."""
    path = Path(folder, "report.csv")
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        return {row["video"]: row for row in csv.DictReader(file)}


def statuses(folder="kcf-out"):
    return {video: row["status"] for video, row in read_report(folder).items()}


def outputs(folder="kcf-out"):
    """The bytes of each file, hidden ones too, apart from the report and the journal."""
    files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return {
        file.as_posix(): (folder / file).read_bytes()
        for file in files
        if file.parts[0] not in (".kcf", "report.csv")
    }


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def writer_under(process):
    """A process started by `process` that is part of the way through a file, or None."""
    for child in process.children(recursive=True):
        with suppress(psutil.Error, OSError):
            drafts = [Path(file.path) for file in child.open_files()]
            if any(file.parent.suffix == ".part" and file.stat().st_size for file in drafts):
                return child
    return None
