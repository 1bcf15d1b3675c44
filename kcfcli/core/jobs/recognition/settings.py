"""The options of a run over many clips, apart from those of the algorithms."""

from dataclasses import dataclass
from pathlib import Path

from kcfcli.core.encoding.settings import MAX_FRAMES
from kcfcli.core.errors import OptionError
from kcfcli.core.jobs.settings import Seconds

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


@dataclass(frozen=True)
class ScanSettings:
    """How to find actions in a long video. None leaves a choice to the model.

    Attributes:
        window: The length of what is classified, in frames or as a time.
        threshold: The least mean probability of a segment.
    """

    window: int | Seconds | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        length = self.window.value if isinstance(self.window, Seconds) else self.window
        if length is not None and not 0 < length < MAX_FRAMES:
            raise OptionError(f"--window is {self.window}; give a length such as 50 or 2s.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise OptionError(f"--threshold is {self.threshold}; give a probability from 0 to 1.")
