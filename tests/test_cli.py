import signal
import sys

import pytest

from kcfcli.cli import cli
from kcfcli.core.errors import KcfError
from tests.running import refusal, run, start, wait_until
from tests.synthetic import small_scene, write_video

HEAVY = {"numpy", "numba", "cv2", "av", "pandas", "sklearn", "tqdm"}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("cli") / "clip.avi", small_scene(200))


def test_help_loads_no_heavy_library():
    setup = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    text, modules = start("--help", setup=setup).communicate()
    assert "trajectories" in text
    assert "kcfcli.commands.track" in modules.split()
    assert not HEAVY & set(modules.split())


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_every_command_has_an_example(name):
    assert f"  kcf {name} " in run(name, "-h").stdout


def test_version():
    assert run("--version").stdout.startswith("kcf 0.")


@pytest.mark.parametrize("name", ["options", "nothing", "../cli"])
def test_only_commands_are_commands(name):
    assert "No such command" in refusal(name, status=2)


def test_shell_completion(monkeypatch):
    monkeypatch.setenv("_KCF_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "kcf tra")
    monkeypatch.setenv("COMP_CWORD", "1")
    assert start().communicate()[0].split() == ["plain,track", "plain,trajectories"]


@pytest.mark.parametrize("arguments", [("--debug", "trajectories"), ("trajectories", "--debug")])
def test_debug_lets_the_error_through(arguments):
    with pytest.raises(KcfError, match="missing"):
        run(*arguments, "missing.mp4")


def test_a_fault_of_ours_is_one_line(monkeypatch):
    monkeypatch.setattr("kcfcli.core.jobs.video_job.open_video", lambda path: 1 / 0)
    (line,) = run("trajectories", "clip.mp4", status=1).stderr.splitlines()
    assert "ZeroDivisionError" in line
    assert "--debug" in line


def test_a_closed_pipe_ends_the_command_quietly(clip):
    with start("trajectories", clip) as process:
        assert process.stdout.readline().startswith("15\t")
        process.stdout.close()
        messages = [line for line in process.stderr if "Compiling" not in line]
    assert (process.returncode, messages) == (0, [])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_file(clip, tmp_path, sent):
    # Standard output is never read, so the command can't finish first.
    with start("trajectories", clip, "--points", tmp_path / "points.txt") as process:
        wait_until(lambda: any(tmp_path.iterdir()))
        process.stdout.readline()
        process.send_signal(sent)
        _, messages = process.communicate()
    assert process.returncode == 130
    assert "Traceback" not in messages
    assert not any(tmp_path.iterdir())
