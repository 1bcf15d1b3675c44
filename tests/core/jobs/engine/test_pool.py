import ctypes
import logging
import os
import signal
import sys
import time
from contextlib import closing
from functools import partial

import pytest

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.engine import pool as pools
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.pool import Pool
from kcfcli.core.jobs.engine.task import Outcome, Task

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")


def run(pool, work, names, *watch):
    tasks = (Task(number, Clip(str(name), ""), 0, {}) for number, name in enumerate(names))
    return {task.clip.name: outcome for task, outcome in pool.run(work, tasks, *watch)}


def behave(task, pulse):
    how = task.clip.name
    if how == "crash":
        ctypes.string_at(0)
    elif how == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif how == "hang":
        pulse.beat()
        time.sleep(600)
    elif how == "hang in C":
        pulse.beat()
        ctypes.PyDLL(None).sleep(600)
    elif how == "memory":
        bytearray(1 << 60)
    elif how == "refuse":
        raise KcfError("No good.")
    elif how == "bug":
        raise ZeroDivisionError
    elif how == "warn":
        logging.getLogger("kcfcli.core.video").warning("Odd.")
    elif how == "slow":
        for step in range(60):
            pulse.beat(step, 60)
            time.sleep(0.05)
    elif how == "patient":
        pulse.beat()
        pulse.grace = 60
        time.sleep(3)
    elif how == "slow to start":
        time.sleep(3)
    return Outcome("ok", value=os.getpid())


def watch_cores(flag, task, pulse):
    leads = task.clip.name == "leader"
    first = pulse.share
    if leads:
        flag.touch()
    while pulse.share < 4 if leads else not flag.exists():
        time.sleep(0.01)
    return Outcome("ok", value=(first, pulse.share))


def need_memory(task, pulse):
    pulse.reserve(1e9)
    began = time.time()
    time.sleep(0.2)
    return Outcome("ok", value=(began, time.time()))


def test_each_fault_fails_only_its_own_task():
    reasons = {
        "crash": "crashed (Segmentation fault",
        "killed": "out of memory",
        "hang": "2 s without progress",
        "hang in C": "2 s without progress",
        "memory": "Out of memory",
        "refuse": "No good.",
        "bug": "ZeroDivisionError",
    }
    healthy = ["slow", "patient", "slow to start", "warn"]
    with closing(Pool(3, 3, stall_seconds=2)) as pool:
        outcomes = run(pool, behave, [*reasons, *healthy])
    for how, reason in reasons.items():
        assert outcomes[how].status == "failed"
        assert reason in outcomes[how].message
    assert all(outcomes[how].value for how in healthy)
    assert outcomes["warn"].message == "Odd."
    assert "in behave" in outcomes["bug"].traceback


def test_workers_live_across_tasks_and_runs_and_end_with_the_pool():
    with closing(Pool(2, 2)) as pool:
        workers = {done.value for _ in range(2) for done in run(pool, behave, range(10)).values()}
    assert 1 <= len(workers) <= 2
    for pid in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_one_task_at_a_time_needs_no_worker():
    for cores, most in [(1, 9), (4, 1)]:
        with closing(Pool(cores, most)) as pool:
            outcomes = run(pool, behave, ["refuse", "well"])
        assert (outcomes["refuse"].message, outcomes["well"].value) == ("No good.", os.getpid())


def test_the_last_task_takes_over_the_freed_cores(tmp_path):
    with closing(Pool(4, 2, stall_seconds=20)) as pool:
        outcomes = run(pool, partial(watch_cores, tmp_path / "started"), ["leader", "other"])
    assert (outcomes["leader"].value, outcomes["other"].value) == ((2, 4), (2, 2))


def test_by_default_tasks_wait_for_memory(monkeypatch):
    monkeypatch.setattr(pools, "usable_cores", lambda: 2)
    monkeypatch.setattr(pools, "usable_memory", lambda: 2e9)
    with closing(Pool(None, 3)) as pool:
        times = sorted(outcome.value for outcome in run(pool, need_memory, range(3)).values())
    moments = [moment for span in times for moment in span]
    assert moments == sorted(moments)


def test_progress_is_seen_while_a_task_runs():
    seen = []
    with closing(Pool(1, 1, 600)) as pool:
        run(pool, behave, ["slow"], seen.extend)
    assert any(task.clip.name == "slow" and 0 < fraction < 1 for task, fraction in seen)


@pytest.mark.parametrize("pause", [0, 0.5])
def test_a_worker_killed_between_tasks_fails_none(pause):
    with closing(Pool(1, 1, 600)) as pool:
        first = run(pool, behave, ["well"])["well"]
        os.kill(first.value, signal.SIGKILL)
        time.sleep(pause)
        second = run(pool, behave, ["well"])["well"]
    assert second.status == "ok"
    assert second.value != first.value
