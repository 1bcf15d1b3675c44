"""Running `kcf` in tests: in this process, which is quick, or in its own."""

import io
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from click.testing import CliRunner

from kcfcli.cli import cli


def run(*arguments, status=0):
    """Run a command in this process, check its exit status and return click's result."""
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def refusal(*arguments, status=1):
    """Run a command that must fail without printing a result, and return its message."""
    result = run(*arguments, status=status)
    assert result.stdout == ""
    assert "Unexpected" not in result.stderr
    return result.stderr


def start(*arguments, setup="", **options):
    """Start a command in a new process, after the Python statements in `setup`."""
    program = f"{setup}\nfrom kcfcli.cli import main\nmain()"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)], **options)


def wait_until(condition, seconds=120):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def box_table(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str})


def boxes_of(table):
    return table[["x", "y", "w", "h"]].to_numpy()


def bbox(box):
    return "--bbox=" + ",".join(f"{value:g}" for value in box)


def feature_rows(text):
    return np.array([line.split() for line in text.splitlines()], float)
