import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from kcfcli.core.formats.evaluation import average_precision, report
from kcfcli.core.formats.predictions import Prediction


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_scikit_learns_even_with_ties(seed):
    random = np.random.default_rng(seed)
    truths, scores = random.choice(["a", "b"], 40), random.integers(8, size=40)
    tested = [Prediction("", {"a": s}, truth) for s, truth in zip(scores, truths, strict=True)]
    expected = average_precision_score(truths == "a", scores)
    assert average_precision("a", tested) == pytest.approx(expected)


def test_a_clip_without_scores_is_wrong_and_never_found():
    tested = [
        Prediction("1", {"a": 1, "b": -1}, "a"),
        Prediction("2", {"a": 2, "b": 3}, "a"),
        Prediction("3", {}, "a"),
        Prediction("4", {"a": -1, "b": 1}, "b"),
    ]
    assert report(["a", "b", "c"], tested).splitlines()[-7:] == [
        "class     accuracy  average precision",
        "a      0.333 (1/3)              0.667",
        "b      1.000 (1/1)              0.500",
        "",
        "mean class accuracy: 0.667",
        "mean average precision: 0.583",
        "accuracy: 0.500 (2/4)",
    ]
