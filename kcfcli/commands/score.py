"""`kcf score`: compare tracked boxes with the truth."""

import logging
from pathlib import Path

import click

from kcfcli.commands import options
from kcfcli.commands.running import FAILED, check_files
from kcfcli.core.errors import KcfError

HEADER = ("name", "frames", "auc", "precision", "overlap", "idf1")

log = logging.getLogger(__name__)


@click.command("score", short_help="Score tracked boxes against the truth.")
@click.argument("boxes", type=options.INPUT)
@click.argument("truth", type=options.INPUT)
@click.option("--id", metavar="ID", help="Score only this target of BOXES.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV in place of a table.")
@options.output_option("Write CSV here in place of printing.")
def command(boxes: Path, truth: Path, id: str | None, as_csv: bool, output: Path | None) -> None:
    """Score tracks: success AUC, precision at 20 px and mean overlap.

    BOXES and TRUTH are two box files, or two folders whose files are paired by name. Frames in
    which the target is absent are left out. Files with several targets also get identity F1.

    \b
    Examples:
      kcf score boxes.csv groundtruth_rect.txt
      kcf score kcf-out/otb otb --csv
    """
    from kcfcli.core.jobs.pairing import pair_files
    from kcfcli.core.jobs.scoring import score_pair, table_of

    pairs, errors = pair_files(boxes, truth)
    check_files(None, [output], [path for pair in pairs for path in (pair.boxes, pair.truth)])
    scored = []
    for pair in pairs:
        try:
            scored.append(score_pair(pair, id))
        except KcfError as error:
            errors.append(error)
    if not scored:
        raise errors[0]
    _write(table_of(scored), as_csv, output)
    for failure in errors:
        log.error("%s", failure)
    if errors:
        log.error("%d of %d results were not scored.", len(errors), len(errors) + len(scored))
        click.get_current_context().exit(FAILED)


def _write(table: list[tuple[str, int, list[float]]], as_csv: bool, output: Path | None) -> None:
    from kcfcli.core.formats.atomic import open_output
    from kcfcli.core.formats.spreadsheet import csv_cell

    header = HEADER[: 2 + len(table[0][2])]
    if as_csv or output:
        lines = [",".join(header)] + [
            ",".join([csv_cell(name, path=True), str(frames), *(f"{x:.4f}" for x in figures)])
            for name, frames, figures in table
        ]
    else:
        rows = [(name, frames, *(f"{x:.3f}" for x in figures)) for name, frames, figures in table]
        width = max(len(header[0]), *(len(name) for name, _, _ in table))
        lines = [
            f"{label:{width}}" + "".join(f" {cell:>9}" for cell in cells)
            for label, *cells in [header, *rows]
        ]
    with open_output(output) as stream:
        stream.writelines(f"{line}\n".encode(errors="surrogateescape") for line in lines)
