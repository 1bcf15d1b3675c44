"""`--scheduler`, against a real Dask scheduler and workers on loopback."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.batch import KCF, is_alive, kcf, outputs, read_report, statuses, writer_under
from tests.running import wait_until

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.usefixtures("_dataset")


@pytest.fixture
def cluster(start, tmp_path):
    """A function that starts a cluster, and returns its address, scheduler and workers."""

    def dask(*arguments):
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = (sys.executable, "-m", "dask", *arguments, *local)
        return start(*command, stderr=subprocess.DEVNULL, cwd=tmp_path / "elsewhere")

    def address():
        with suppress(OSError, ValueError):
            return json.loads(Path("elsewhere/scheduler.json").read_text())["address"]

    def cluster(size):
        Path("elsewhere").mkdir()
        scheduler = dask("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        workers = [
            dask("worker", wait_until(address), "--nthreads", "1", "--local-directory", ".")
            for _ in range(size)
        ]
        return address(), scheduler, workers

    return cluster


def test_a_worker_killed_mid_run_costs_nothing(cluster, start, unbroken):
    address, _, workers = cluster(2)
    run = start(*KCF, "batch", "d", "--scheduler", address)
    victim = wait_until(lambda: next(filter(writer_under, workers), None))
    family = victim.children(recursive=True)
    for process in (victim, *victim.children()):  # Dask's own; ours must follow by themselves.
        process.kill()
    assert run.wait() == 0, run.stderr.read()
    assert not any(map(is_alive, family))
    assert outputs() == unbroken
    assert list(statuses().values()) == ["ok"] * 4


def test_a_crash_a_stopped_run_and_a_lost_scheduler(cluster, start):
    address, scheduler, [host] = cluster(1)
    shutil.copy("d/a/long.avi", "d/a/long2.avi")
    command = (*KCF, "batch", "d", "--include", "long*", "--scheduler", address)

    run = start(*command)
    wait_until(lambda: writer_under(host)).send_signal(signal.SIGSEGV)
    assert run.wait() == 1
    assert sorted(statuses().values()) == ["failed", "ok"]
    assert any("crashed" in row["message"] for row in read_report().values())

    run = start(*command)
    worker = wait_until(lambda: writer_under(host))
    worker.suspend()  # It can't finish by itself, so only the cancellation can end it.
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    wait_until(lambda: not is_alive(worker), seconds=60)
    assert len(outputs()) == 1

    run = start(*command)
    wait_until(lambda: writer_under(host)).suspend()
    scheduler.kill()
    assert run.wait() == 1
    assert run.stderr.read().decode().splitlines() == [
        f"kcf: error: Lost the Dask scheduler at {address}; run again to resume."
    ]


def test_an_address_that_is_none_is_refused():
    errors = kcf("batch", "d", "--scheduler", "nonsense://127.0.0.1", status=1).stderr
    assert "No Dask scheduler answers" in errors
