"""`kcf score`: compare tracked boxes with the truth."""

from pathlib import Path

import click

from kcfcli.commands import options

HEADER = ("name", "frames", "auc", "precision", "overlap")


@click.command("score", short_help="Score tracked boxes against the truth.")
@click.argument("boxes", type=options.INPUT)
@click.argument("truth", type=options.INPUT)
@click.option("--id", metavar="ID", help="Score only this target of BOXES.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV in place of a table.")
@options.output_option("Write CSV here in place of printing.")
def command(boxes: Path, truth: Path, id: str | None, as_csv: bool, output: Path | None) -> None:
    """Score tracks: success AUC, precision at 20 px and mean overlap.

    BOXES and TRUTH are two box files, or two folders whose files are paired by name. Frames in
    which the true box is empty or NaN are left out.

    \b
    Examples:
      kcf score boxes.csv groundtruth_rect.txt
      kcf score kcf-out/otb otb --csv
    """
    from kcfcli.core.formats.atomic import check_outputs, open_output
    from kcfcli.core.formats.spreadsheet import csv_cell
    from kcfcli.core.jobs.scoring import mean_of, pair_files, score_pair

    pairs = pair_files(boxes, truth)
    check_outputs([output], [path for pair in pairs for path in (pair.boxes, pair.truth)])
    scored = [row for pair in pairs for row in score_pair(pair, id)]
    if len(scored) > 1:
        scored.append(("mean", mean_of([scores for _, scores in scored])))
    if as_csv or output:
        lines = [",".join(HEADER)] + [
            ",".join([csv_cell(name, path=True), str(frames), *(f"{x:.4f}" for x in figures)])
            for name, (frames, *figures) in scored
        ]
    else:
        rows = [(name, frames, *(f"{x:.3f}" for x in rest)) for name, (frames, *rest) in scored]
        width = max(len(HEADER[0]), *(len(name) for name, _ in scored))
        lines = [
            f"{label:{width}}" + "".join(f" {cell:>9}" for cell in cells)
            for label, *cells in [HEADER, *rows]
        ]
    with open_output(output) as stream:
        stream.writelines(f"{line}\n".encode(errors="surrogateescape") for line in lines)
