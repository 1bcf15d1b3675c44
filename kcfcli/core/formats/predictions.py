"""Predictions as a CSV of scores or probabilities."""

from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from kcfcli.core.encoding.calibration import probabilities
from kcfcli.core.formats.spreadsheet import csv_cell, write_rows


class Prediction(NamedTuple):
    """A clip's score for each class. It has none if it gave no trajectories.

    Attributes:
        truth, fold: Of a test clip: its true class, and the name of the fold that tested it.
        temperature: Of its model, where probabilities are wanted.
    """

    name: str
    scores: dict[str, float]
    truth: str = ""
    fold: str = ""
    temperature: float | None = None

    @property
    def label(self) -> str:
        """The best class, or empty for none."""
        return max(self.scores, key=self.scores.__getitem__, default="")

    @property
    def values(self) -> dict[str, float]:
        """The probabilities if there is a temperature, and otherwise the scores."""
        if self.temperature is None or not self.scores:
            return self.scores
        shares = probabilities(np.array([*self.scores.values()]), self.temperature)
        return dict(zip(self.scores, shares.tolist(), strict=True))


def write_predictions(
    stream: BinaryIO, classes: Sequence[str], predictions: Sequence[Prediction]
) -> None:
    """Test clips get further columns: the true label and, if they have one, the fold's number."""
    further = ["true_label", "fold"][: bool(predictions[0].truth) + bool(predictions[0].fold)]
    rows = [["video", "label", *map(csv_cell, classes), *further]]
    for each in predictions:
        values = each.values
        numbers = (f"{values[name]:.6f}" if name in values else "" for name in classes)
        tested = [csv_cell(each.truth), each.fold.rpartition(" ")[2]][: len(further)]
        rows.append([csv_cell(each.name, path=True), csv_cell(each.label), *numbers, *tested])
    write_rows(stream, rows)
