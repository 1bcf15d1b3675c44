import os
import subprocess
import sys

import numba
import pytest

from kcfcli.core import kernel_cache
from kcfcli.core.compiled import kernel

STEP = """
from kcfcli.core.compiled import inline
from project import (
    constants,
)

@inline
def step(x):
    return x + constants.OFFSET
"""
ENTRY = """
import logging
logging.basicConfig(level="INFO")
from kcfcli.core.compiled import kernel
from project.steps.add import step

@kernel
def entry(x):
    return step(x)

print(entry(1), entry(1.5))
"""


@pytest.fixture
def run(tmp_path):
    """Run a kernel whose step is in another folder; give its output and how often it announced."""
    (tmp_path / "project/steps").mkdir(parents=True)
    (tmp_path / "project/constants.py").write_text("OFFSET = 1")
    (tmp_path / "project/steps/add.py").write_text(STEP)
    (tmp_path / "project/entry.py").write_text(ENTRY)

    def run(**variables):
        path = os.pathsep.join([str(tmp_path), *sys.path])
        environment = {**os.environ, "NUMBA_CACHE_DIR": "", "PYTHONPATH": path, **variables}
        command = [sys.executable, "-B", "-c", "import project.entry"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return done.stdout.strip(), done.stderr.count("Compiling kernels")

    return run


def test_kernels_compile_again_only_when_something_that_they_import_changes(run, tmp_path):
    assert run() == ("2 2.5", 1)
    (tmp_path / "project/neighbour.py").write_text("OFFSET = 5")
    assert run() == ("2 2.5", 0)
    (tmp_path / "project/constants.py").write_text("OFFSET = 10")
    assert run() == ("11 11.5", 1)


def double(x):
    return 2 * x


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Run a kernel as a new process would, and say whether it had to be compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def compiles():
        compiled = kernel(double)
        assert compiled(21) == 42
        return not compiled.stats.cache_hits

    return compiles


def flip_a_bit_of_code(entry):
    content = bytearray(entry.read_bytes())
    content[content.index(b"double") + 400] ^= 1
    entry.write_bytes(content)


def make_unreadable(entry):
    entry.unlink()
    entry.symlink_to(entry)  # Permissions would not stop root.


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry.write_bytes(b""),
        lambda entry: entry.write_bytes(entry.read_bytes()[:-100]),
        lambda entry: entry.write_bytes(bytes(entry.stat().st_size)),
        flip_a_bit_of_code,
        make_unreadable,
    ],
)
def test_a_damaged_entry_is_made_again(compiles, tmp_path, damage):
    assert compiles()
    (entry,) = tmp_path.rglob("*.nbc")
    damage(entry)
    assert compiles()
    assert not compiles()


def test_a_kernel_may_not_call_another(compiles):
    inner = kernel(double)
    with pytest.raises(TypeError, match="Only Python can call"):
        numba.njit(lambda x: inner(x))(1)


def test_each_register_width_has_its_own_entries(compiles, monkeypatch):
    assert compiles()
    monkeypatch.setattr(kernel_cache, "WIDTH", 24 - kernel_cache.WIDTH)
    assert compiles()


def test_generic_code_has_the_same_width_on_every_processor():
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    environment.pop("NUMBA_CPU_FEATURES", None)
    code = "from kcfcli.core.lanes.native import WIDTH; assert WIDTH == 8"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG's variable")
@pytest.mark.parametrize(("mode", "compiles_again"), [(0o700, 0), (0o777, 1)])
def test_a_temporary_cache_is_used_only_if_private(run, tmp_path, mode, compiles_again):
    blocked = tmp_path / "project/__pycache__"
    blocked.touch()
    folder = tmp_path / f"kcf-kernels-{os.getuid()}"
    folder.mkdir()
    folder.chmod(mode)
    variables = {"XDG_CACHE_HOME": str(blocked), "HOME": str(blocked), "TMPDIR": str(tmp_path)}
    assert run(**variables) == ("2 2.5", 1)
    assert run(**variables) == ("2 2.5", compiles_again)
