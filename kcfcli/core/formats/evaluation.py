"""The report on test clips, with the measures that papers give."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from kcfcli.core.formats.predictions import Prediction

MOST_NAMED_COLUMNS = 12


def report(classes: Sequence[str], tested: Sequence[Prediction]) -> str:
    """Each fold's accuracy, the confusion table, each class's measures, and those of all clips."""
    lines = [
        f"{fold}: {_accuracy([each for each in tested if each.fold == fold])}"
        for fold in dict.fromkeys(each.fold for each in tested if each.fold)
    ]
    by_class = {name: [each for each in tested if each.truth == name] for name in classes}
    by_class = {name: own for name, own in by_class.items() if own}
    precisions = {name: average_precision(name, tested) for name in by_class}
    recalls = [fmean(each.label == name for each in own) for name, own in by_class.items()]
    measures = [["class", "accuracy", "average precision"]] + [
        [name, _accuracy(own), f"{precisions[name]:.3f}"] for name, own in by_class.items()
    ]
    totals = [
        f"mean class accuracy: {fmean(recalls):.3f}",
        f"mean average precision: {fmean(precisions.values()):.3f}",
        f"accuracy: {_accuracy(tested)}",
    ]
    blocks = [lines, _aligned(_confusions(classes, tested)), _aligned(measures), totals]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def average_precision(name: str, tested: Sequence[Prediction]) -> float:
    """The mean, over a class's clips, of the precision among all that score as high for it.

    A clip without a score is never found, so its precision is 0.
    """
    scores = np.array([each.scores.get(name, -np.inf) for each in tested])
    own = np.sort(scores[[each.truth == name for each in tested]])
    hits, found = (len(among) - np.searchsorted(among, own) for among in (own, np.sort(scores)))
    return float(np.mean(hits / found * np.isfinite(own)))


def _accuracy(tested: Sequence[Prediction]) -> str:
    """As "0.910 (91/100)"."""
    right = sum(each.truth == each.label for each in tested)
    return f"{right / len(tested):.3f} ({right}/{len(tested)})"


def _confusions(classes: Sequence[str], tested: Sequence[Prediction]) -> list[list[str]]:
    """A row of counts for each true class. Many classes go by number."""
    counts = Counter((each.truth, each.label) for each in tested)
    columns, heads, sides = [*classes], [*classes], [*classes]
    if len(classes) > MOST_NAMED_COLUMNS:
        heads = [str(number) for number in range(1, len(classes) + 1)]
        sides = [f"{head} {name}" for head, name in zip(heads, classes, strict=True)]
    if any(not predicted for _, predicted in counts):
        columns.append("")
        heads.append("(none)")
    return [["true \\ predicted", *heads]] + [
        [side, *(str(counts[name, column]) for column in columns)]
        for side, name in zip(sides, classes, strict=True)
    ]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
