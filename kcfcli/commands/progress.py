"""Progress bars. They are drawn only on a terminal, and not on one that shows the results."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

Advance = Callable[[float, int | None], None]  # gets the work done and, if it is known, its total


def frame_progress(to_stdout: bool = False) -> AbstractContextManager[Advance | None]:
    """Give a callback for a bar of frames, or None if there is to be no bar."""
    return _bar(to_stdout, unit=" frames")


def video_progress(total: int, to_stdout: bool) -> AbstractContextManager[Advance | None]:
    """The same for videos, which count in fractions."""
    layout = "{l_bar}{bar}| {n:.1f}/{total} videos [{elapsed}<{remaining}]"
    return _bar(to_stdout, total=total, bar_format=layout, smoothing=0, miniters=0)


def clip_progress(results: Iterable[Any], stage: str, total: int) -> Iterator[Any]:
    """Yield a stage's results, one for each clip, under a bar."""
    from tqdm import tqdm

    yield from tqdm(results, stage, total, leave=False, unit=" clips", disable=None)


@contextmanager
def _bar(to_stdout: bool, **style: Any) -> Iterator[Advance | None]:
    if not sys.stderr.isatty() or (to_stdout and sys.stdout.isatty()):
        yield None
        return
    from tqdm import tqdm

    with tqdm(leave=False, dynamic_ncols=True, **style) as bar:

        def advance(done: float, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance
