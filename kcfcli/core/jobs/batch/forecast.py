"""Say how large the output is heading to be, while there is still time to choose otherwise."""

import logging
import shutil
from pathlib import Path

NOTABLE_BYTES = 10**9

log = logging.getLogger(__name__)


class Forecast:
    """Speaks when the output looks large, and again if it then doubles or outgrows the disk."""

    def __init__(self, output: Path, advice: str) -> None:
        self._free = shutil.disk_usage(output).free
        self._advice = advice
        self._next = min(NOTABLE_BYTES, self._free / 2)
        self._evidence = self._next / 10  # A video's first frames give no lines, and so mislead.

    def update(self, written: int, fraction: float) -> None:
        """Take in that `written` bytes have come of this `fraction` of the input."""
        expected = written / fraction if fraction else 0
        if expected <= self._next or written < self._evidence:
            return
        fits = expected < self._free
        self._next = min(2 * expected, self._free) if fits else 2 * expected
        log.log(
            logging.INFO if fits else logging.WARNING,
            "The output is heading for about %s, %s the disk has %s free.%s",
            _size(expected),
            "and" if fits else "but",
            _size(self._free),
            self._advice,
        )


def _size(count: float) -> str:
    units = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6))
    unit, factor = next((pair for pair in units if count >= pair[1]), ("kB", 1e3))
    return f"{count / factor:.1f} {unit}"
