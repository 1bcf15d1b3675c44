"""Run the tests of every kernel with bounds checked, at both register widths.

A kernel's tests are its module's own test file if there is one, and otherwise those of its folder.
A kernel that none of them runs is a failure. Arguments go to pytest in place of those tests.
"""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
KERNEL = re.compile(r"^@kernel\ndef (\w+)", re.MULTILINE)


def features(width: int) -> str:
    """Return the NUMBA_CPU_FEATURES under which `core/lanes` uses vectors of 8 or 16 lanes."""
    from numba.core.codegen import get_host_cpu_features

    host = get_host_cpu_features()
    if width == 8:
        return host.replace("+avx512", "-avx512")
    # We heed the first mention and LLVM the last, so this builds wide values from narrow ones.
    return host if "+avx512f" in host else f"+avx512f,{host},-avx512f"


def find_kernels() -> list[tuple[Path, str]]:
    """Return each kernel's file, from the root of the checkout, and its name."""
    files = sorted(ROOT.glob("kcfcli/**/*.py"))
    return [
        (file.relative_to(ROOT), name)
        for file in files
        for name in KERNEL.findall(file.read_text(encoding="utf-8"))
    ]


def tests_of(file: Path) -> Path:
    """Return a module's test file, or else the nearest folder of tests that mirrors its own."""
    folders = [ROOT / "tests" / folder for folder in file.relative_to("kcfcli").parents]
    return next(path for path in (folders[0] / f"test_{file.name}", *folders) if path.exists())


def run_tests(width: int, arguments: list[str]) -> int:
    """Run the tests in this process, whose environment has set the width. Return the status."""
    import pytest

    from kcfcli.core.lanes.bounds import CHECK_BOUNDS
    from kcfcli.core.lanes.native import WIDTH

    assert CHECK_BOUNDS
    assert width == WIDTH
    kernels = find_kernels()
    paths = {ROOT / "tests/core/test_lanes.py", *(tests_of(file) for file, _ in kernels)}
    tests = arguments or sorted(str(path) for path in paths if paths.isdisjoint(path.parents))
    status = int(pytest.main(["-q", "-p", "no:cacheprovider", *tests]))
    for file, name in [] if arguments else kernels:
        module = importlib.import_module(".".join(file.with_suffix("").parts))
        if not getattr(module, name).signatures:
            print(f"No test in {tests_of(file).relative_to(ROOT)} runs {name} of {file}.")
            status = 1
    return status


def main(arguments: list[str]) -> int:
    # Most of the time is compiling. The long tests on reference data are left out.
    common = os.environ | {"KCF_CHECK_BOUNDS": "1", "KCF_REFERENCE": "", "NUMBA_OPT": "1"}
    runs = {}
    for width in (8, 16):
        code = f"from {__spec__.name} import *; sys.exit(run_tests({width}, sys.argv[1:]))"
        runs[width] = subprocess.Popen(
            [sys.executable, "-c", code, *arguments],
            env=common | {"NUMBA_CPU_FEATURES": features(width)},
            stdout=subprocess.PIPE,
            text=True,
        )
    for width, run in runs.items():
        print(f"Bounds checked, {width} lanes to a register:\n{run.communicate()[0]}")
    return int(any(run.returncode for run in runs.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
