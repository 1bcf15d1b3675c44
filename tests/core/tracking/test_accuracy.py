"""Gates on public sequences. One swap moves a figure, so they leave a little room."""

import runpy

import numpy as np
import pytest

import kcfcli


@pytest.mark.parametrize(
    ("folder", "least_f1", "most_stray"), [("crowds", 0.78, 0.06), ("tracking-hard", 0.65, 0.08)]
)
def test_boxes_stay_on_their_targets(reference, folder, least_f1, most_stray):
    tool, scores = runpy.run_path(str(reference / "tools" / "identity_score.py")), []
    for video, truth in tool["sequences"](reference / "data" / folder):
        given = tool["given_boxes"](truth, None)
        scores.append(tool["score"](kcfcli.track(video, given), truth, given, False))
    f1, stray = np.mean(scores, axis=0)
    assert f1 >= least_f1
    assert stray <= most_stray
