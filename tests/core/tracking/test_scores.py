import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.errors import KcfError
from kcfcli.core.tracking.scores import overlaps, score

boxes = st.tuples(st.integers(0, 20), st.integers(0, 20), st.integers(1, 20), st.integers(1, 20))


def painted(box):
    x, y, w, h = box
    mask = np.zeros((40, 40), bool)
    mask[y : y + h, x : x + w] = True
    return mask


@given(boxes, boxes)
def test_overlap_counts_pixels(first, second):
    expected = (painted(first) & painted(second)).sum() / (painted(first) | painted(second)).sum()
    assert overlaps(np.array([first]), np.array([second]))[0] == pytest.approx(expected)


def test_worked_example():
    truth = [(0, 0, 30, 30)] * 3
    scores = score([(0, 0, 30, 30), (15, 0, 30, 30), (40, 0, 30, 30)], truth)
    # Overlaps of 1, 1/3 and 0 pass 20, 7 and 0 of the 21 thresholds.
    assert scores == pytest.approx((3, 27 / 63, 2 / 3, 4 / 9))


@pytest.mark.parametrize("hidden", [[np.nan] * 4, [0, 0, 0, 0]])
def test_hidden_frames_are_left_out(hidden):
    box = [5, 5, 10, 10]
    assert score([box, box], [box, hidden]) == score([box], [box])


def test_a_missing_box_is_a_miss():
    assert score([[np.nan] * 4], [[5, 5, 10, 10]]) == (1, 0, 0, 0)


@pytest.mark.parametrize(
    ("truth", "cause"), [([[1, 1, 2, 2]] * 2, "1 boxes but 2"), ([[np.nan] * 4], "visible")]
)
def test_unusable_truth_is_refused(truth, cause):
    with pytest.raises(KcfError, match=cause):
        score([[1, 1, 2, 2]], truth)
