"""Runs that are stopped, lose a worker, fill the disk or may write nowhere else."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import kcfcli
from tests.batch import (
    KCF,
    PYTHON,
    is_alive,
    kcf,
    outputs,
    read_report,
    statuses,
    to_do,
    writer_under,
)
from tests.running import refusal, wait_until

pytestmark = [
    pytest.mark.usefixtures("_dataset"),
    pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals"),
]

LONG = "d/a/long.avi"  # taken first, being the longest


@pytest.fixture
def mounting():
    """A function that gives the words to run a shell script with mounts of its own."""
    words = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    trial = [*words, "mount -t tmpfs tmpfs d"]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("needs unprivileged mount namespaces")
    return lambda script: [*words, script, "sh"]


def visible():
    return {name: data for name, data in outputs().items() if "/." not in name}


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        ("killpg", "SIGINT", 130),
        ("killpg", "SIGTERM", 130),
        ("killpg", "SIGHUP", 130),
        ("kill", "SIGKILL", -9),
        ("killpg", "SIGKILL", -9),
    ],
)
@pytest.mark.usefixtures("_done")
def test_a_stopped_run_leaves_no_part_or_worker_and_resumes(start, unbroken, send, number, status):
    for video in (LONG, "d/b/plain.MP4"):
        Path(f"kcf-out/{video}.features.txt").unlink()
    run = start(*KCF, "batch", "d", "-j", "1")
    wait_until(lambda: writer_under(run))
    family = run.children(recursive=True)
    getattr(os, send)(run.pid, getattr(signal, number))
    assert run.wait() == status
    wait_until(lambda: not any(map(is_alive, family)), seconds=20)
    assert visible().items() < unbroken.items()
    if number != "SIGKILL":
        assert run.stderr.read() == b"kcf: interrupted\n"
        assert outputs() == visible()
    assert to_do("d") == [LONG, "d/b/plain.MP4"]
    kcf("batch", "d")
    assert outputs() == unbroken
    assert list(statuses().values()) == ["ok"] * 4


@pytest.mark.usefixtures("_done")
def test_an_output_replaced_just_before_a_kill_is_not_trusted(start):
    features = Path(f"kcf-out/{LONG}.features.txt")
    size, time = features.stat().st_size, features.stat().st_mtime_ns
    run = start(*KCF, "batch", "d", "--include", LONG, "-W", "6")
    wait_until(lambda: writer_under(run))
    run.suspend()  # Its worker goes on, but it will never hear of the result.
    wait_until(lambda: features.stat().st_mtime_ns != time)
    run.kill()
    os.truncate(features, size)
    assert to_do("d") == [LONG]


@pytest.mark.parametrize(
    ("number", "reason"),
    [("SIGSEGV", "crashed"), ("SIGKILL", "out of memory"), ("SIGSTOP", "8 s without progress")],
)
def test_a_lost_worker_fails_only_its_video(start, unbroken, number, reason):
    patience = "8" if number == "SIGSTOP" else "600"
    run = start(*KCF, "batch", "d", "-j", "1", "--stall-timeout", patience)
    worker = wait_until(lambda: writer_under(run))
    worker.send_signal(getattr(signal, number))
    assert run.wait() == 1
    assert not is_alive(worker)
    assert reason in read_report()[LONG]["message"]
    assert outputs() == {name: data for name, data in unbroken.items() if LONG not in name}
    assert to_do("d") == [LONG]


def test_a_run_over_the_same_video_is_refused_meanwhile(start, unbroken):
    first = start(*KCF, "batch", "d", "-j", "1")
    worker = wait_until(lambda: writer_under(first))
    worker.suspend()
    for spelling in (["d"], [Path("d").absolute(), "--include", "*.avi"], ["d/c.mov"]):
        assert "Another kcf batch is at work" in refusal("batch", *spelling)
    worker.resume()
    assert first.wait() == 0
    assert outputs() == unbroken


@pytest.mark.parametrize("number", ["SIGTERM", "SIGKILL"])
def test_a_pipe_command_ends_with_the_run(start, number):
    code = "import sys, time; sys.stdin.readline(); open(sys.argv[1], 'w'); time.sleep(600)"
    run = start(*KCF, "batch", "d", "-j", "1", "--pipe", f'{PYTHON} -c "{code}" reading')
    wait_until(Path("reading").exists)
    family = run.children(recursive=True)
    run.send_signal(getattr(signal, number))
    assert wait_until(lambda: not any(map(is_alive, family)), seconds=20)


def test_a_pipe_command_sees_no_end_of_input_when_its_worker_is_killed(start):
    command = "sh -c 'head -c 1 > reading; cat | wc -l > {}.count'"
    run = start(*KCF, "batch", LONG, "--pipe", command)
    wait_until(lambda: Path(f"kcf-out/{LONG[2:]}.count").exists())
    family = run.children(recursive=True)
    next(p for p in family if any(child.name() == "sh" for child in p.children())).kill()
    assert run.wait() == 1
    wait_until(lambda: not any(map(is_alive, family)), seconds=20)
    assert outputs() == {f"{LONG[2:]}.count": b""}


def test_a_full_disk_is_foretold_spoils_nothing_and_is_resumed(mounting, unbroken):
    for copy in range(3):
        shutil.copy(LONG, f"d/z{copy}.avi")
    long = unbroken[f"{LONG}.features.txt"]
    script = f"""
        mkdir disk; mount -t tmpfs -o size={len(long) * 3 // 2} tmpfs disk
        trap 'cp -a disk kcf-out' EXIT; "$@"
    """
    errors = kcf("batch", "d", "-o", "disk", "-j", "1", prefix=mounting(script), status=1).stderr
    assert errors.index("heading for about") < errors.index("No space left")
    assert "is full; make room" in errors
    assert list(statuses().values()) == ["ok", "failed", "failed", "failed"]
    assert outputs() == {f"{LONG}.features.txt": long}
    kcf("batch", "d")
    assert outputs() == unbroken | {f"d/z{copy}.avi.features.txt": long for copy in range(3)}


def test_a_read_only_install_with_no_writable_home(mounting, tmp_path):
    package = Path(kcfcli.__file__).parent
    shutil.copytree(package, "install/kcfcli", ignore=shutil.ignore_patterns("__pycache__"))
    Path("temporary").mkdir()
    script = 'mount --bind install install; mount -o remount,ro,bind install; "$@"'
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(tmp_path / "install"),
        "HOME": str(tmp_path / "install"),
        "TMPDIR": str(tmp_path / "temporary"),
    }
    arguments = ("batch", "d/a", "--only", "boxes", "--method", "classic", "--bbox", "9,9,30,30")
    first, second = (
        kcf(*arguments, "--force", prefix=mounting(script), env=environment) for _ in range(2)
    )
    assert (first.stderr.count("Compiling"), second.stderr.count("Compiling")) == (1, 0)
    assert statuses() == {"a/boxed.mp4": "ok", "a/long.avi": "ok"}
