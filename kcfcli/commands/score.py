"""`kcf score`: compare tracked boxes with the truth."""

import csv
import io
from pathlib import Path

import click

from kcfcli.commands import options

HEADER = ("name", "frames", "auc", "precision", "overlap")


@click.command("score")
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
    from kcfcli.core.formats.table import guard_formula
    from kcfcli.core.jobs.scoring import mean_of, pair_files, score_pair

    pairs = pair_files(boxes, truth)
    check_outputs([output], [path for pair in pairs for path in (pair.boxes, pair.truth)])
    scored = [row for pair in pairs for row in score_pair(pair, id)]
    if len(scored) > 1:
        scored.append(("mean", mean_of([scores for _, scores in scored])))
    text = io.StringIO()
    if as_csv or output:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(HEADER)
        for name, (frames, *figures) in scored:
            writer.writerow(
                [guard_formula(name, path=True), frames, *(f"{x:.4f}" for x in figures)]
            )
    else:
        rows = [(name, frames, *(f"{x:.3f}" for x in rest)) for name, (frames, *rest) in scored]
        width = max(len(HEADER[0]), *(len(name) for name, _ in scored))
        for label, *cells in [HEADER, *rows]:
            print(f"{label:{width}}", *(f"{cell:>9}" for cell in cells), file=text)
    with open_output(output) as stream:
        stream.write(text.getvalue().encode(errors="surrogateescape"))
