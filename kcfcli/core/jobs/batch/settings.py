"""What a batch run makes of each video, and where it goes."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kcfcli.core.encoding.settings import PerFrameSettings
from kcfcli.core.errors import OptionError
from kcfcli.core.formats.atomic import PARTIAL_GLOB
from kcfcli.core.jobs.engine import names
from kcfcli.core.jobs.engine.discovery import Clip, absolute
from kcfcli.core.jobs.engine.fingerprint import digest
from kcfcli.core.jobs.recipe import Recipe, read_header
from kcfcli.core.jobs.settings import BOX_FORMATS, Detection, Sampling, Span
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.trajectories.settings import TrajectorySettings

if TYPE_CHECKING:
    from kcfcli.core.jobs.batch.pipe import Pipe

DEFAULT_OUTPUT = Path("kcf-out")


@dataclass(frozen=True)
class BatchSettings:
    """The options that are the same for every video.

    Attributes:
        output: The folder for the mirrored tree and the report.
        only: "boxes" or "features" leaves the other out.
        feature_format: None for text, unless a codebook, pipe or stream takes the features.
        codebook: The absolute path of a codebook or a model, from `with_codebook`.
        per_frame: How to write a vector for each frame, in place of the video's one.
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
    codebook: Path | None = None
    codebook_digest: str = ""
    per_frame: PerFrameSettings | None = None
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

    @cached_property
    def boxes(self) -> str:
        """The suffix of a file of tracked boxes."""
        return names.BOXES_CSV if self.box_format == "csv" else names.BOXES_TEXT

    @cached_property
    def features(self) -> str:
        """The suffix of a feature file."""
        return names.FEATURES + (self.feature_format or "txt")

    @cached_property
    def extracted(self) -> list[str]:
        """The outputs that are made of trajectories alone."""
        taken = self.stream or self.pipe or (self.codebook and not self.feature_format)
        wanted = {
            self.features: not taken and self.only != "boxes",
            names.FRAME_VECTORS if self.per_frame else names.VECTOR: self.codebook,
            names.PIPE: self.pipe,
            names.STREAM: self.stream,
            names.POINTS: self.points,
            names.HOMOGRAPHIES: self.homographies,
        }
        return [output for output, is_wanted in wanted.items() if is_wanted]

    @cached_property
    def _root(self) -> str:
        """Planning fixes it, so it holds on a cluster's workers too."""
        return absolute(self.output)

    def stem(self, video: Clip) -> str:
        """The absolute path of a video's outputs, less their suffixes."""
        return os.path.join(self._root, video.name.replace("/", os.sep))  # noqa: PTH118

    def draft(self, video: Clip) -> Path:
        """The hidden folder that holds a video's outputs until all are whole.

        Its name follows from the video's, so a later run can clear up after a killed one.
        """
        return Path(self.stem(video)).with_name(PARTIAL_GLOB.replace("*", digest(video.name, 8)))

    def with_codebook(self, path: Path, asked: Mapping[str, object]) -> BatchSettings:
        """Return settings that encode with a codebook or a model, and extract as it was made."""
        header = read_header(path)
        own = Recipe.from_header(header).agreeing_with(asked)
        identity = file_digest(path)
        # Format version 1 gave every file the plain layout, and knew it by its digest alone.
        plain = {"descriptors": header["descriptors"], "pyramid": [[1, 1, 1]]}
        if header.get("vector", plain) != plain:
            identity += " with its layout"
        return replace(self, codebook=path.absolute(), codebook_digest=identity, **vars(own))


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
