"""The options of trajectory extraction, and the row layout that follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass

from kcfcli.core.errors import OptionError

HEADER = (
    "frameNum", "mean_x", "mean_y", "var_x", "var_y", "length", "scale", "x_pos", "y_pos", "t_pos",
)  # fmt: skip
DESCRIPTORS = ("Trajectory", "HOG", "HOF", "MBHx", "MBHy")
KEYPOINTS = ("orb", "sift")
PRESETS = ("exact", "fast")

FAST_RATE = 15  # The fast preset takes every nth frame, to come nearest to this many a second.
FAST_STEPS = 6  # Pairs of those frames in one of its rows.

# Field: (DenseTrackStab's flag, largest value).
LIMITS = {
    "length": ("-L", 200),
    "pitch": ("-W", 1024),
    "patch": ("-N", 1024),
    "cells": ("-s", 16),
    "time_cells": ("-t", 200),
    "levels": ("-A", 64),
    "reseed": ("-I", 1_000_000),
}
MAX_ROW_LENGTH = 50_000
# The options that the fast preset has no use for, with their flags.
EXACT_ONLY = {name: flag for name, (flag, _) in LIMITS.items()} | {
    "keypoints": "--keypoints",
    "max_side": "--max-side",
    "fps": "--fps",
}


@dataclass(frozen=True)
class TrajectorySettings:
    """What to extract. The defaults are DenseTrackStab's.

    Attributes:
        length: Steps in a trajectory, which has one point more.
        pitch: Spacing of the seeding grid, in pixels of each level.
        patch: Side of the descriptor patch, in pixels of each level.
        cells: Patch cells along each side.
        time_cells: Cells along the trajectory.
        levels: The most pyramid levels; none is made smaller than the patch.
        reseed: Frames between seedings.
        stabilize: Take the camera's motion out. False gives DenseTrack 1.2's output.
        keypoints: "orb" or "sift" adds feature matches to the estimate of camera motion.
        preset: "fast" describes a fixed grid over small frames, and tracks nothing. It takes
            only `stabilize` and `split_shots`.
        split_shots: Leave out trajectories that span a cut between shots.
    """

    length: int = 15
    pitch: int = 5
    patch: int = 32
    cells: int = 2
    time_cells: int = 3
    levels: int = 8
    reseed: int = 1
    stabilize: bool = True
    keypoints: str | None = None
    preset: str = PRESETS[0]
    split_shots: bool = False

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise OptionError(f"--preset is {self.preset!r}; give {' or '.join(PRESETS)}.")
        self.refuse_unused(
            name for name, value in vars(self).items() if value != getattr(type(self), name)
        )
        for field, (flag, largest) in LIMITS.items():
            value = getattr(self, field)
            if not isinstance(value, int) or not 1 <= value <= largest:
                raise OptionError(
                    f"{flag} ({field}) is {value!r}; give a whole number from 1 to {largest}."
                )
        if self.time_cells > self.length:
            raise OptionError(
                f"-t {self.time_cells} asks for more cells than a trajectory has steps"
                f" (-L {self.length}); lower -t or raise -L."
            )
        if self.cells > self.patch:
            raise OptionError(
                f"-s {self.cells} asks for more cells than the patch has pixels"
                f" (-N {self.patch}); lower -s or raise -N."
            )
        if self.row_length > MAX_ROW_LENGTH:
            raise OptionError(
                f"A line would hold {self.row_length} values and the limit is {MAX_ROW_LENGTH};"
                " lower -s or -t."
            )
        if self.keypoints is not None and self.keypoints not in KEYPOINTS:
            raise OptionError(f"--keypoints is {self.keypoints!r}; give {' or '.join(KEYPOINTS)}.")
        if self.keypoints and not self.stabilize:
            raise OptionError("--keypoints serves stabilisation; drop it or --no-stabilize.")

    def refuse_unused(self, given: Iterable[str]) -> None:
        """Refuse the options, among those given by name, that the preset would ignore."""
        for name in given:
            if self.is_fast and name in EXACT_ONLY:
                raise OptionError(
                    f"{EXACT_ONLY[name]} ({name}) doesn't apply to --preset fast, which chooses"
                    " its own size, rate and patches; drop one of the two."
                )

    @property
    def is_fast(self) -> bool:
        return self.preset == "fast"

    @property
    def steps(self) -> int:
        """The pairs of frames that a row covers."""
        return FAST_STEPS if self.is_fast else self.length

    @property
    def columns(self) -> dict[str, slice]:
        """The columns of a row that each descriptor fills, in order, after the header."""
        cells = self.cells**2 * self.time_cells
        sizes = (2 * self.length, 8 * cells, 9 * cells, 8 * cells, 8 * cells)
        columns, start = {}, len(HEADER)
        for name, size in zip(DESCRIPTORS, sizes, strict=True):
            columns[name] = slice(start, start + size)
            start += size
        return columns

    @property
    def row_length(self) -> int:
        """The number of values in a row, header included."""
        return self.columns[DESCRIPTORS[-1]].stop
