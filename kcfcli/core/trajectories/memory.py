"""How much memory an extraction takes, which bounds its options and its threads."""

from kcfcli.core.errors import OptionError
from kcfcli.core.trajectories.pyramid import Levels
from kcfcli.core.trajectories.settings import TrajectorySettings

GIGABYTE = 10**9
LIMIT = 32 * GIGABYTE  # For one thread. 8K frames with the default options take 14 GB.
THREAD_BUDGET = 8 * GIGABYTE  # For all further threads together.
SPARE_PIXELS = 4_000_000  # In the pairs that wait for a thread: one at 1440p, none at 4K.
MOST_SPARE_PAIRS = 2
LARGE_PIXELS = 7_500_000  # In the frames of one trajectory: 640×480 is small, and 1280×720 large.

# Bytes for each pixel of every level.
WAITING_FRAME = 10  # A flow and a grey image.
PACKED_FRAME = 6
THREAD = 90  # Two and a half expansions, three flows and scratch.
TRACK_POINT = 24  # For each track, with the slack of its queue.


def is_large(levels: Levels, settings: TrajectorySettings) -> bool:
    """Whether what waits is worth keeping in 16 bits, at a small cost in time and precision."""
    return bool(levels.shapes[0].prod() * settings.length > LARGE_PIXELS)


def spare_pairs(levels: Levels) -> int:
    """Return how many pairs may wait for a thread. That keeps threads busy, but costs memory."""
    return min(SPARE_PIXELS // int(levels.shapes[0].prod()), MOST_SPARE_PAIRS)


def needed_bytes(levels: Levels, settings: TrajectorySettings) -> int:
    """Return the memory of an extraction on one thread."""
    pixels = int(levels.shapes.prod(axis=1).sum())
    tracks = pixels // settings.pitch**2
    waiting = PACKED_FRAME if is_large(levels, settings) else WAITING_FRAME
    needed = pixels * (waiting * settings.length + THREAD)
    return needed + tracks * (settings.length + 1) * TRACK_POINT


def affordable_threads(levels: Levels, settings: TrajectorySettings) -> int:
    """Return how many threads fit the budget, and refuse a job that is too large for one."""
    if (needed := needed_bytes(levels, settings)) > LIMIT:
        height, width = levels.shapes[0]
        raise OptionError(
            f"{width}x{height} frames with -L {settings.length} and -W {settings.pitch} would take"
            f" {needed / GIGABYTE:.0f} GB and the limit is {LIMIT // GIGABYTE};"
            " lower -L, raise -W or give --max-side."
        )
    return 1 + THREAD_BUDGET // (int(levels.shapes.prod(axis=1).sum()) * THREAD)
