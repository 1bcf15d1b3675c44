"""Helpers give exactly what one process gives, and end with the crew."""

from functools import partial

import psutil
import pytest

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs import crew
from kcfcli.core.tracking.box import Box, Mark
from kcfcli.core.tracking.settings import METHODS, TrackerSettings
from kcfcli.core.tracking.targets import Targets
from kcfcli.core.tracking.tracker import warm_up
from tests.running import wait_until
from tests.synthetic import Scene, line

PATHS = [
    line((10 + 110 * (k % 2), 8 + 24 * k, 26, 30), (3 - 6 * (k % 2), 0), range(5 * k, 7 * k))
    for k in range(5)
]


@pytest.mark.parametrize("method", METHODS)
def test_a_helper_changes_no_result_and_its_death_is_an_error(method, monkeypatch):
    monkeypatch.setattr(crew, "CALLS_BEFORE_HIRING", 0)
    monkeypatch.setattr(crew, "TRACKERS_A_PROCESS", 2)
    frames, settings = list(Scene(180, 140, 36, PATHS)), TrackerSettings(method)
    marks = [Mark(str(k), 0, Box(*path(0))) for k, path in enumerate(PATHS)]
    marks.append(Mark("0", 20, Box(*PATHS[0](20))))
    alone, together = Targets(marks, settings), Targets(marks, settings)
    with crew.Crew(2, partial(warm_up, settings)) as each:
        for number, frame in enumerate(frames):
            assert together.update(number, frame, each) == alone.update(number, frame)
            wait_until(lambda: all(helper.is_ready for helper in each.helpers))
        assert len(each._homes) >= 2
        (helper,) = each.helpers
        helper._process.kill()
        with pytest.raises(KcfError, match="tracking process has died"):
            [together.update(number, frames[-1], each) for number in range(36, 40)]
    assert not psutil.pid_exists(helper._process.pid)
