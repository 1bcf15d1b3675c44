import ctypes
import logging
import os
import signal
import sys
import time

import pytest

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.batch.pool import WorkerPool

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")


def behave(how, pulse):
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
        pulse.allow(60)
        time.sleep(3)
    elif how == "slow to start":
        time.sleep(3)
    return os.getpid()


def watch_cores(item, pulse):
    flag, leads = item
    first = pulse.cores()
    if leads:
        flag.touch()
    while pulse.cores() < 4 if leads else not flag.exists():
        time.sleep(0.01)
    return first, pulse.cores()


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
    with WorkerPool(3, stall_seconds=2) as pool:
        attempts = dict(pool.run(behave, [*reasons, *healthy]))
    for how, reason in reasons.items():
        assert attempts[how].value is None
        assert reason in attempts[how].error
    assert all(attempts[how].value for how in healthy)
    assert attempts["warn"].warnings == ("Odd.",)
    assert "in behave" in attempts["bug"].traceback


def test_workers_live_across_tasks_and_runs_and_end_with_the_pool():
    with WorkerPool(2) as pool:
        workers = {done.value for _ in range(2) for _, done in pool.run(behave, range(10))}
    assert 1 <= len(workers) <= 2
    for pid in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_the_last_task_takes_over_the_freed_cores(tmp_path):
    items = [(tmp_path / "started", True), (tmp_path / "started", False)]
    with WorkerPool(4, workers=2, stall_seconds=20) as pool:
        attempts = dict(pool.run(watch_cores, items))
    assert [attempts[item].value for item in items] == [(2, 4), (2, 2)]


def test_progress_is_seen_while_a_task_runs():
    seen = []
    with WorkerPool(1) as pool:
        list(pool.run(behave, ["slow"], seen.extend))
    assert any(item == "slow" and 0 < fraction < 1 for item, fraction in seen)


@pytest.mark.parametrize("pause", [0, 0.5])
def test_a_worker_killed_between_tasks_fails_none(pause):
    with WorkerPool(1) as pool:
        [(_, first)] = pool.run(behave, ["well"])
        os.kill(first.value, signal.SIGKILL)
        time.sleep(pause)
        [(_, second)] = pool.run(behave, ["well"])
    assert second.value not in (None, first.value)
