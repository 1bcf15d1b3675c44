import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.tracking.fourier import lags
from kcfcli.core.tracking.peaks import find_peak


@given(st.floats(-5, 5), st.floats(-3, 3))
def test_finds_the_top_of_a_paraboloid(x, y):
    peak = find_peak(-np.add.outer((lags(9) - y) ** 2, (lags(14) - x) ** 2))
    assert (peak.x, peak.y) == pytest.approx((x, y), abs=1e-4)


def test_a_peak_on_the_edge_leans_towards_the_other_side():
    response = np.zeros((8, 8))
    response[4, [7, 0]] = 0.5, 1
    assert find_peak(response) == pytest.approx((1, -4 - 1 / 6, 0))


def test_a_flat_response_means_no_shift():
    assert find_peak(np.full((6, 7), 0.3)) == (0.3, 0, 0)
