"""The chart of a scan."""

import numpy as np

from kcfcli.core.encoding.scanning import Segment, Windows
from kcfcli.core.formats.segments import Scan
from kcfcli.core.view.segments import INKS, LANE, LEFT, PLOT, Chart


def test_a_thumbnails_line_runs_unbroken_to_its_own_lane():
    shares = np.tile([0.0, 0.0, 0.5], (10, 1))
    windows = Windows(10, 1, shares, np.ones(100, bool))
    scan = Scan("a", ("x", "y", "z"), np.arange(100.0), windows, shares, [Segment(40, 60, 2, 0.5)])
    chart = Chart(scan, (32, 24))

    def inked():
        return np.flatnonzero((chart.image[:, LEFT + PLOT // 2] == INKS[0]).all(axis=1))

    bar = inked()[0]
    chart.add(50, np.zeros((24, 32, 3), np.uint8))
    assert set(range(bar - 2 * LANE, bar)) <= set(inked())
