"""Decoding on a thread of its own, a few frames ahead of their use."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import repeat

from kcfcli.core.threads import map_ahead
from kcfcli.core.video.source import Picture

AHEAD = 6


def read_ahead(pictures: Generator[Picture, None, None]) -> Generator[Picture, None, None]:
    """Yield the same pictures. Their conversion to BGR stays with the caller's thread."""
    with closing(pictures), ThreadPoolExecutor(1) as decoder:
        for picture in map_ahead(lambda _: next(pictures, None), repeat(None), decoder, AHEAD):
            if picture is None:
                return
            yield picture
