"""What a batch run makes of each video, and where it goes."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kcfcli.core.errors import OptionError
from kcfcli.core.jobs.settings import BOX_FORMATS, Detection, Sampling, Span
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.trajectories.settings import TrajectorySettings

if TYPE_CHECKING:
    from kcfcli.core.jobs.batch.pipe import Pipe

DEFAULT_OUTPUT = Path("kcf-out")
STALL_SECONDS = 600

# An output is known by the suffix that it adds to its video's name.
VECTOR = ".fv.npy"
POINTS = ".points.txt"
HOMOGRAPHIES = ".homographies.txt"
RENDER = ".render.mp4"
BOXES_CSV = ".boxes.csv"
BOXES_TEXT = ".boxes.txt"
# These two are no files.
PIPE = "pipe"
STREAM = "stream"


class CodebookFile(NamedTuple):
    """A codebook's absolute path, and a digest of its bytes."""

    path: Path
    digest: str


@dataclass(frozen=True)
class BatchSettings:
    """The options that are the same for every video.

    Attributes:
        output: The folder for the mirrored tree and the report.
        only: "boxes" or "features" leaves the other out.
        feature_format: None for text, unless a codebook, pipe or stream takes the features.
        stream: Send the feature lines to standard output, with `names` before each video's.
        detection: How to find people; None takes them from the files beside the videos.
        inside: Keep only the trajectories within the tracked boxes.
    """

    output: Path = DEFAULT_OUTPUT
    only: str | None = None
    span: Span = field(default_factory=Span)
    tracker: TrackerSettings = field(default_factory=TrackerSettings)
    box_format: str = BOX_FORMATS[0]
    trajectories: TrajectorySettings = field(default_factory=TrajectorySettings)
    sampling: Sampling = field(default_factory=Sampling)
    detection: Detection | None = None
    inside: bool = False
    feature_format: str | None = None
    codebook: CodebookFile | None = None
    pipe: Pipe | None = None
    stream: bool = False
    names: bool = True
    points: bool = False
    homographies: bool = False
    render: bool = False

    def __post_init__(self) -> None:
        for_features = {
            "-o -": self.stream,
            "--pipe": self.pipe,
            "--feature-format": self.feature_format,
            "--codebook": self.codebook,
            "--points": self.points,
            "--homographies": self.homographies,
            "--inside": self.inside,
            "-H": self.detection,
        }
        given = [flag for flag, value in for_features.items() if value]
        if given and self.only == "boxes":
            raise OptionError(f"{given[0]} needs trajectories; drop it or --only boxes.")
        if self.stream and self.pipe:
            raise OptionError("-o - and --pipe both take the feature lines; drop one.")
        if (self.stream or self.pipe) and self.feature_format not in (None, "txt"):
            raise OptionError(f"{given[0]} gives plain text; drop --feature-format.")
        if not self.trajectories.stabilize and (self.homographies or self.detection):
            flag = "-H" if self.detection else "--homographies"
            raise OptionError(f"{flag} is part of stabilisation; drop it or --no-stabilize.")

    @property
    def boxes(self) -> str:
        """The suffix of a file of tracked boxes."""
        return BOXES_CSV if self.box_format == "csv" else BOXES_TEXT

    @property
    def features(self) -> str:
        """The suffix of a feature file."""
        return f".features.{self.feature_format or 'txt'}"

    @property
    def extracted(self) -> list[str]:
        """The outputs that are made of trajectories alone."""
        taken = self.stream or self.pipe or (self.codebook and not self.feature_format)
        wanted = {
            self.features: not taken and self.only != "boxes",
            VECTOR: self.codebook,
            PIPE: self.pipe,
            STREAM: self.stream,
            POINTS: self.points,
            HOMOGRAPHIES: self.homographies,
        }
        return [output for output, is_wanted in wanted.items() if is_wanted]
