"""Predictions as a CSV of scores, and as a confusion table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import BinaryIO, NamedTuple

from kcfcli.core.formats.spreadsheet import csv_cell

MOST_NAMED_COLUMNS = 12


class Prediction(NamedTuple):
    """A clip's score for each class. It has none if it gave no trajectories."""

    name: str
    scores: dict[str, float]

    @property
    def label(self) -> str:
        """The best class, or empty for none."""
        return max(self.scores, key=self.scores.__getitem__, default="")


def write_predictions(
    stream: BinaryIO, classes: Sequence[str], predictions: Iterable[Prediction]
) -> None:
    rows = [["video", "label", *map(csv_cell, classes)]]
    for each in predictions:
        scores = (f"{each.scores[name]:.6f}" if name in each.scores else "" for name in classes)
        rows.append([csv_cell(each.name, path=True), csv_cell(each.label), *scores])
    stream.writelines((",".join(row) + "\n").encode(errors="surrogateescape") for row in rows)


def confusion_table(classes: Sequence[str], pairs: Sequence[tuple[str, str]]) -> str:
    """Counts of (true, predicted) pairs, a row for each true class. Many classes go by number."""
    counts = Counter(pairs)
    columns, heads, sides = [*classes], [*classes], [*classes]
    if len(classes) > MOST_NAMED_COLUMNS:
        heads = [str(number) for number in range(1, len(classes) + 1)]
        sides = [f"{head} {name}" for head, name in zip(heads, classes, strict=True)]
    if any(not predicted for _, predicted in counts):
        columns.append("")
        heads.append("(none)")
    rows = [["true \\ predicted", *heads]] + [
        [side, *(str(counts[name, column]) for column in columns)]
        for side, name in zip(sides, classes, strict=True)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )


def accuracy(pairs: Sequence[tuple[str, str]]) -> str:
    """As "0.910 (91/100)"."""
    right = sum(true == predicted for true, predicted in pairs)
    return f"{right / len(pairs):.3f} ({right}/{len(pairs)})"
