"""The options of codebook fitting, encoding and classification."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from kcfcli.core.errors import OptionError
from kcfcli.core.trajectories.settings import DESCRIPTORS, TrajectorySettings

MAX_GAUSSIANS = 4096
MAX_SAMPLES = 4_000_000
MAX_CELLS = 64
MAX_WINDOW = 250
MAX_FRAMES = 2**24  # float32 counts no further
SAMPLES_PER_GAUSSIAN = 2  # the fewest that give a variance
ENCODINGS = ("plain", "augmented")
ALIGNMENTS = ("middle", "end")
# The fast preset has fewer and coarser rows, which a smaller codebook serves as well.
FAST_FITTING = {"gaussians": 64, "samples": 32_000}

Grid = tuple[int, int, int]
WHOLE: tuple[Grid, ...] = ((1, 1, 1),)


def check_range(flag: str, value: int, least: int, most: int) -> None:
    if not isinstance(value, int) or not least <= value <= most:
        raise OptionError(f"{flag} is {value!r}; give a whole number from {least} to {most}.")


@dataclass(frozen=True)
class CodebookSettings:
    """How to fit a codebook.

    Attributes:
        gaussians: Components of each descriptor's mixture, K.
        samples: Trajectories to fit on, drawn evenly from the clips.
        clips: The most clips to draw them from.
        seed: Decides every random choice.
        encoding: "plain" is the paper's. "augmented" adds each row's place and mirror image.
    """

    gaussians: int = 256
    samples: int = 256_000
    clips: int = 500
    seed: int = 0
    encoding: str = "plain"

    @property
    def is_augmented(self) -> bool:
        return self.encoding == "augmented"

    def __post_init__(self) -> None:
        if self.encoding not in ENCODINGS:
            raise OptionError(f"--encoding is {self.encoding!r}; give {' or '.join(ENCODINGS)}.")
        check_range("--gaussians", self.gaussians, 1, MAX_GAUSSIANS)
        check_range("--samples", self.samples, SAMPLES_PER_GAUSSIAN * self.gaussians, MAX_SAMPLES)
        check_range("--sample-clips", self.clips, 1, MAX_SAMPLES)
        check_range("--seed", self.seed, 0, 2**32 - 1)


@dataclass(frozen=True)
class WindowSettings:
    """How to make a vector for each frame.

    Attributes:
        frames: Length of the window around the frame.
        values: Length of the vector after its PCA.
        samples: Windows to fit that PCA on.
    """

    frames: int = 20
    values: int = 64
    samples: int = 1024

    def __post_init__(self) -> None:
        check_range("--window", self.frames, 1, MAX_WINDOW)
        check_range("--window-values", self.values, 1, self.samples // 2)


@dataclass(frozen=True)
class PerFrameSettings:
    """How to write a vector for each frame.

    Attributes:
        align: The point of a trajectory that decides which frames it counts for.
        transpose: Give the array the shape (values, frames).
    """

    align: str = ALIGNMENTS[0]
    transpose: bool = False

    def lag(self, span: int) -> int:
        """The frames from that point to the last, for trajectories that span so many."""
        return (span + 1) // 2 if self.align == "middle" else 0


@dataclass(frozen=True)
class VectorSettings:
    """What a clip's vector holds.

    Attributes:
        descriptors: Those to encode, in the order of a feature line.
        pyramid: Grids of (across, down, in time) cells. Each cell is encoded apart.
    """

    descriptors: tuple[str, ...] = DESCRIPTORS
    pyramid: tuple[Grid, ...] = WHOLE

    def __post_init__(self) -> None:
        in_order = tuple(name for name in DESCRIPTORS if name in self.descriptors)
        if not in_order or self.descriptors != in_order:
            raise OptionError(f"Give one or more descriptors, in the order {DESCRIPTORS}.")
        if not all(len(grid) == 3 and min(grid) >= 1 for grid in self.pyramid):
            raise OptionError("Each grid of --pyramid needs three numbers of 1 or more.")
        if not 1 <= self.cells <= MAX_CELLS:
            raise OptionError(f"--pyramid has {self.cells} cells; give from 1 to {MAX_CELLS}.")

    @property
    def cells(self) -> int:
        return sum(map(math.prod, self.pyramid))


@dataclass(frozen=True)
class ClassifierSettings:
    """How to train the classifier.

    Attributes:
        cost: The SVM's C: what a training clip on the wrong side of the margin costs.
    """

    cost: float = 100.0

    def __post_init__(self) -> None:
        if not 1e-6 <= self.cost <= 1e6:
            raise OptionError(f"-C is {self.cost}; give a number from 1e-6 to 1e6.")


def with_defaults(given: Mapping[str, Any]) -> tuple[TrajectorySettings, CodebookSettings]:
    """The settings for a new codebook, from the options that were given by name.

    Some defaults follow from other options. The fast preset has FAST_FITTING, and the augmented
    encoding splits shots, which the paper's plain one doesn't.
    """
    values: dict[str, Any] = {"split_shots": given.get("encoding") == "augmented"}
    values |= (FAST_FITTING if given.get("preset") == "fast" else {}) | dict(given)

    def own(settings: type) -> dict[str, Any]:
        return {
            field.name: values[field.name] for field in fields(settings) if field.name in values
        }

    return TrajectorySettings(**own(TrajectorySettings)), CodebookSettings(**own(CodebookSettings))


def parse_descriptors(text: str) -> tuple[str, ...]:
    """Names such as "hog,mbh", in any case and order. MBH stands for MBHx and MBHy."""
    known: dict[str, tuple[str, ...]] = {name.lower(): (name,) for name in DESCRIPTORS}
    known |= {"mbh": ("MBHx", "MBHy"), "traj": ("Trajectory",)}
    chosen: set[str] = set()
    for word in text.split(","):
        if word.strip().lower() not in known:
            raise OptionError(f"--descriptors has {word!r}; choose from {', '.join(DESCRIPTORS)}.")
        chosen.update(known[word.strip().lower()])
    return tuple(name for name in DESCRIPTORS if name in chosen)


def parse_pyramid(text: str) -> tuple[Grid, ...]:
    """Grids such as "1x1x1,1x3x1"."""
    grids = []
    for word in text.split(","):
        if not (sides := re.fullmatch(r"\s*(\d{1,9})x(\d{1,9})x(\d{1,9})\s*", word.lower())):
            raise OptionError(
                f"--pyramid has {word!r}; give cells across, down and in time, as in 1x1x1,1x3x1."
            )
        grids.append((int(sides[1]), int(sides[2]), int(sides[3])))
    return tuple(grids)
