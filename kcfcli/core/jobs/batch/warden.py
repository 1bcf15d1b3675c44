"""A program that ends a `--pipe` command, and all that it started, unless it is told not to.

It holds the command's input open as its own standard output. So when the worker dies, however
suddenly, the command sees no end of its input before it is killed. The worker's orders come on
standard input: the command's process id, INPUT_IS_WHOLE and ALL_HAVE_ENDED, a line each.

One runs for each video, so it imports little.
"""

import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import Any

VARIABLE = "KCF_PIPE_ID"
INPUT_IS_WHOLE = b"whole\n"
ALL_HAVE_ENDED = b"ended\n"


def family(token: str, leader: int | None, strangers: Collection[int] = ()) -> set[Any]:
    """The live processes in the command's session, or with its token in their environment.

    A process group would miss some: `timeout`, for one, starts its own.
    """
    import psutil

    found = set()
    for pid in set(psutil.pids()).difference(strangers):
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            in_session = hasattr(os, "getsid") and os.getsid(pid) == leader
            is_ours = in_session or process.environ().get(VARIABLE) == token
            if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                found.add(process)
    return found


def _kill(token: str, leader: int | None) -> None:
    import psutil

    # All are stopped first. In `cat | wc`, the death of one would be the other's end of input.
    stopped: set[Any] = set()
    while running := family(token, leader) - stopped:
        for process in running:
            with suppress(psutil.Error):
                process.suspend()
        stopped |= running
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()


def main(token: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A scheduler sends it to every process of a job.
    leader = None
    for order in sys.stdin.buffer:
        if order == ALL_HAVE_ENDED:
            return
        if order == INPUT_IS_WHOLE:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            leader = int(order)
    _kill(token, leader)


if __name__ == "__main__":
    main(sys.argv[1])
