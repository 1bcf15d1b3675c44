"""The options of a run over many clips, apart from those of the algorithms."""

from dataclasses import dataclass
from pathlib import Path

from kcfcli.core.errors import OptionError

FOLDS = 5
MOST_GROUPS_LEFT_OUT_SINGLY = 10
MAX_CLIPS = 30_000  # the SVM holds every pair's dot product, in single and in double precision


@dataclass(frozen=True)
class Resources:
    """What a run may use.

    Attributes:
        cores, stall_timeout: As for a `Pool`.
        cache: A folder that keeps extracted rows for later runs.
        cache_size: The most that the cache may hold, in GB.
    """

    cores: int | None = None
    cache: Path | None = None
    cache_size: float | None = None
    stall_timeout: float | None = None

    def __post_init__(self) -> None:
        if self.cache_size is not None and not 0 <= self.cache_size < 1e9:
            raise OptionError(f"--cache-size is {self.cache_size}; give a number of GB, 0 or more.")
