import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.batch import kcf, outputs
from tests.synthetic import small_scene, write_clip, write_video


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A folder that holds a dataset, d, and the kcf-out of one unbroken run over it."""
    folder = tmp_path_factory.mktemp("batch")
    write_clip(folder / "d/a/boxed.mp4", small_scene(24, seed=1))
    write_video(folder / "d/a/long.avi", small_scene(250, seed=2))
    write_video(folder / "d/b/plain.MP4", small_scene(24, seed=3))
    write_video(folder / "d/c.mov", small_scene(24, seed=4))
    kcf("batch", "d", "-j", "1", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def unbroken(finished_run):
    """The files of that run."""
    return outputs(finished_run / "kcf-out")


@pytest.fixture
def _dataset(finished_run):
    shutil.copytree(finished_run / "d", "d")


@pytest.fixture
def _done(_dataset, finished_run):
    shutil.copytree(finished_run / "kcf-out", "kcf-out")


@pytest.fixture
def start():
    """A function that starts a process in a group of its own. None outlives the test."""
    started = []

    def start(*command, **options):
        options = {"stderr": subprocess.PIPE, "start_new_session": True} | options
        started.append(psutil.Popen(command, **options))
        return started[-1]

    yield start
    for process in started:
        with process, suppress(psutil.NoSuchProcess):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
