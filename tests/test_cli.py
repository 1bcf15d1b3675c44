import logging
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from kcfcli.cli import MessageHandler, cli
from kcfcli.core.errors import KcfError
from tests.running import refusal, run, start, wait_until
from tests.synthetic import small_scene, write_images, write_video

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


def test_trajectories_load_neither_the_tracker_nor_other_extras(clip):
    setup = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    _, modules = start("trajectories", clip, "-E", 1, setup=setup).communicate()
    assert "kcfcli.core.trajectories.extractor" in modules.split()
    extras = "tracking.tracker", "trajectories.grid", "formats.annotations", "jobs.render"
    assert not {f"kcfcli.core.{name}" for name in extras} & set(modules.split())


SUBCOMMANDS = [f"classify {name}" for name in cli.get_command(None, "classify").commands]


@pytest.mark.parametrize("name", cli.list_commands(None) + SUBCOMMANDS)
def test_every_command_has_an_example(name):
    assert f"  kcf {name} " in run(*name.split(), "-h").stdout


@pytest.mark.parametrize("name", cli.list_commands(None) + SUBCOMMANDS)
def test_help_explains_no_option_by_one_that_it_does_not_show(name):
    text = run(*name.split(), "-h").stdout
    prose = re.sub(r"`kcf [^`]*`|^ +kcf .*", "", text, flags=re.M)  # Whole commands may be quoted.
    flags = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*\w|(?<![\w-])-[A-Za-z]\b")
    listed = " ".join(re.findall(r"^  (-\S+(?: \S+)*)", text, re.M))
    unwrapped = re.sub(r"(?<=\w)-\n +", "-", prose)
    assert set(flags.findall(unwrapped)) <= set(flags.findall(listed))


@pytest.mark.parametrize("name", ["track", "edit", "batch"])
def test_help_lists_common_options_first_and_the_classic_trackers_last(name):
    _, first, *_, last = re.split(r"^\S.*:$", run(name, "-h").stdout, flags=re.M)
    assert "--threads" in first
    assert re.findall(r"^  (--\S+)", last, re.M)[::9] == ["--features", "--scale-weight"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("track v.mp4 -o other.MP4", "--render"),
        ("trajectories v.mp4 -o trails.png", "--render"),
        ("track v.mp4 -o boxes.json", "end it in .csv, .txt"),
        ("track v.mp4 -o a.xml", "end it in .csv, .txt"),
        ("trajectories v.mp4 -o v.bin", "end it in"),
        ("trajectories v.mp4 --points p.xml.gz", "end it in"),
        ("track v.mp4 -o labels/", "is a folder"),
        ("encode v.mp4 --codebook c.npz -o v.txt", "end it in .npy"),
        ("classify train d -o model.pkl", "end it in .npz"),
        ("classify crossval d -o -", "name a file"),
    ],
)
def test_an_output_name_that_promises_other_content_is_refused(arguments, cause):
    assert cause in refusal(*arguments.split(), status=2)


def test_no_summary_of_a_command_is_cut_short():
    assert "..." not in run("--help").stdout.partition("Commands:")[2]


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


def test_news_from_a_worker_is_not_repeated_by_its_parent(capsys):
    handler = MessageHandler()
    for name in ("kcfcli.core.jobs.engine.pool", "kcfcli.core.compiled"):
        news = {"name": name, "levelno": logging.INFO, "msg": "Compiling"}
        handler.handle(logging.makeLogRecord(news))
    assert capsys.readouterr().err == "kcf: Compiling\n"


def test_a_library_adds_nothing_to_our_message(tmp_path):
    frame = write_images(tmp_path, small_scene(1), "{}.bmp") / "1.bmp"
    frame.write_bytes(frame.read_bytes()[:200])
    assert start("trajectories", tmp_path).communicate()[1].splitlines() == [
        f"kcf: error: {frame} is not an image, or is damaged; give a JPEG, PNG or TIFF file."
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("arguments", "bar"),
    [
        ("trajectories -o out.npy", " frames"),
        ("batch", " videos"),
        ("codebook -K1 -o c.npz", "sampling"),
    ],
)
def test_a_terminal_gets_a_progress_bar(clip, tmp_path, arguments, bar):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with start(*arguments.split(), clip, stderr=terminal, cwd=tmp_path) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
            while text := file.read(4096):
                shown += text
    assert process.returncode == 0
    assert bar in shown.decode()


def test_a_closed_pipe_ends_the_command_quietly(clip):
    with start("trajectories", clip) as process:
        assert process.stdout.readline().startswith("15\t")
        process.stdout.close()
        messages = [line for line in process.stderr if "Compiling" not in line]
    assert (process.returncode, messages) == (0, [])


def test_files_are_finished_when_the_pipe_closes(clip, tmp_path):
    points = tmp_path / "points.txt"
    with start(
        "trajectories", clip, "-E40", "--points", points, stderr=subprocess.STDOUT
    ) as process:
        process.stdout.close()
    assert process.returncode == 0
    whole = run("trajectories", clip, "-E40").stdout
    assert len(points.read_text().splitlines()) == len(whole.splitlines()) > 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize(("closed", "status", "cause"), [(1, 1, "name a file with -o"), (2, 0, "")])
def test_a_closed_standard_stream(tmp_path, closed, status, cause):
    (boxes := tmp_path / "b.csv").write_text("x,y,w,h,note\n1,1,5,5,a\n")
    process = start("score", boxes, boxes, preexec_fn=lambda: os.close(closed))
    printed, messages = process.communicate()
    assert process.returncode == status
    assert cause in messages
    assert "kcf:" not in printed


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
