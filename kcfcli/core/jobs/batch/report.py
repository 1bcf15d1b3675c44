"""report.csv: a row for each video that any run has finished in an output folder."""

import re
from pathlib import Path

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.atomic import atomic_write
from kcfcli.core.formats.spreadsheet import csv_cell
from kcfcli.core.jobs.engine.journal import Journal
from kcfcli.core.jobs.engine.task import Outcome

REPORT = "report.csv"
HEADER = "video,status,frames,trajectories,seconds,message\n"


def write_report(journal: Journal, path: Path) -> None:
    """Write the report. Of several runs that end together, the last to write has all their rows."""
    ended = None
    while ended != (ended := journal.ended_runs()):
        journal.refresh()
        with atomic_write(path) as file:
            file.write(HEADER.encode())
            for name in sorted(journal.records):
                if outcome := journal.records[name].outcome:
                    file.write(_row(name, outcome).encode(errors="surrogateescape"))


def check_replaceable(path: Path) -> None:
    """Refuse to replace a file of the report's name that is none of ours."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(200)
        # A spreadsheet may have saved ours with other separators.
        if start and not re.search(HEADER.strip().replace(",", r"\W+").encode(), start):
            raise KcfError(
                f"{path} exists and no batch run made it; move it away, or choose another --output."
            )


def _row(name: str, outcome: Outcome) -> str:
    frames, trajectories = ("" if n is None else n for n in (outcome.frames, outcome.trajectories))
    video, message = csv_cell(name, path=True), csv_cell(outcome.message)
    return f"{video},{outcome.status},{frames},{trajectories},{outcome.seconds:.2f},{message}\n"
