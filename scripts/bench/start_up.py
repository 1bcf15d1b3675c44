"""How soon a command is at work, with its kernels compiled and without."""

import tempfile
from collections.abc import Iterator

from scripts.bench import clips
from scripts.bench.measure import KCF, print_table, run


def report() -> None:
    print_table("Start-up, in seconds", ["Command", "Warm", "First run"], _rows())


def _rows() -> Iterator[list[str]]:
    yield ["`kcf --help`", f"{run(*KCF, '--help', runs=5).seconds:.2f}", ""]
    video = clips.generated(160, 120, 18)
    box = clips.bbox_option(video)
    commands = {
        "trajectories": ("trajectories", video),
        "track": ("track", video, box),
        "track --method classic": ("track", video, box, "--method", "classic"),
    }
    for name, arguments in commands.items():
        with tempfile.TemporaryDirectory() as cache:
            command = ("env", f"NUMBA_CACHE_DIR={cache}", *KCF, *arguments)
            first, warm = run(*command), run(*command, runs=5)
        yield [f"`kcf {name}`", f"{warm.seconds:.2f}", f"{first.seconds:.1f}"]
