import os
import subprocess
import sys

import pytest

STEP = "from kcfcli.core.compiled import inline\n@inline\ndef step(x):\n    return x + {}\n"
ENTRY = """
import logging
logging.basicConfig(level="INFO")
from kcfcli.core.compiled import kernel
from step import step

@kernel
def entry(x):
    return step(x)

print(entry(1), entry(1.5))
"""


@pytest.fixture
def run(tmp_path):
    """Run a kernel whose step is in another file; give its output and how often it announced."""
    (tmp_path / "step.py").write_text(STEP.format(1))
    (tmp_path / "entry.py").write_text(ENTRY)

    def run(**variables):
        environment = {**os.environ, "NUMBA_CACHE_DIR": "", **variables}
        command = [sys.executable, "-B", tmp_path / "entry.py"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return done.stdout.strip(), done.stderr.count("Compiling kernels")

    return run


def test_kernels_compile_once_and_again_when_a_step_changes(run, tmp_path):
    assert run() == ("2 2.5", 1)
    assert run() == ("2 2.5", 0)
    (tmp_path / "step.py").write_text(STEP.format(10))
    assert run() == ("11 11.5", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG's variable")
@pytest.mark.parametrize(("mode", "compiles_again"), [(0o700, 0), (0o777, 1)])
def test_a_temporary_cache_is_used_only_if_private(run, tmp_path, mode, compiles_again):
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    folder = tmp_path / f"kcf-kernels-{os.getuid()}"
    folder.mkdir()
    folder.chmod(mode)
    variables = {"XDG_CACHE_HOME": str(blocked), "HOME": str(blocked), "TMPDIR": str(tmp_path)}
    assert run(**variables) == ("2 2.5", 1)
    assert run(**variables) == ("2 2.5", compiles_again)
