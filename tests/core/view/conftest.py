import importlib.util
import os
import shutil
import subprocess

import pytest

SCREEN = (1000, 800)


@pytest.fixture(scope="session")
def screen():
    """The environment of programs on a new virtual screen."""
    if not (
        shutil.which("Xvfb") and shutil.which("xdotool") and importlib.util.find_spec("_tkinter")
    ):
        pytest.skip("needs Xvfb, xdotool and Tk")
    size = "{}x{}x24".format(*SCREEN)
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", size]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()
