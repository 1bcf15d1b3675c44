"""Options that several commands share. Most groups reach the command as one settings object."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from kcfcli.commands.sections import heading
from kcfcli.core.jobs.settings import BOX_FORMATS, MAX_THREADS, Detection, Sampling, Span, position
from kcfcli.core.tracking import settings as tracking
from kcfcli.core.tracking.box import Box
from kcfcli.core.trajectories.settings import KEYPOINTS, PRESETS, TrajectorySettings
from kcfcli.core.video.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

TEXT = (".csv", ".txt")
DATA_ENDINGS = {
    *TEXT, ".7z", ".arrow", ".bin", ".bz2", ".db", ".doc", ".docx", ".feather", ".gz", ".h5",
    ".hdf5", ".htm", ".html", ".joblib", ".json", ".jsonl", ".mat", ".npy", ".npz", ".ods", ".onnx",
    ".parquet", ".pdf", ".pickle", ".pkl", ".pt", ".pth", ".sqlite", ".svg", ".tar", ".tfrecord",
    ".tgz", ".tsv", ".xls", ".xlsx", ".xml", ".xz", ".yaml", ".yml", ".zip", ".zst",
}  # fmt: skip


class Output(click.Path):
    """A file to write. An ending that promises other content, a video's above all, is refused.

    Args:
        endings: Those of DATA_ENDINGS that can be written.
        stdout: Whether "-" may stand for standard output. It becomes None.
    """

    def __init__(self, *endings: str, stdout: bool = False) -> None:
        super().__init__(path_type=Path, readable=False)
        self._endings, self._stdout = endings, stdout

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        ending = Path(value).suffix.lower()
        if value == "-":
            if not self._stdout:
                self.fail("this can't go to standard output; name a file.", param, ctx)
            return None
        if str(value).endswith(("/", os.sep, "/.")):
            self.fail(f"{value} is a folder, and this is one file; name it.", param, ctx)
        if ending == ".gz" and ending in self._endings:
            ending = Path(Path(value).stem).suffix.lower()  # what is in the gzipped file
        if ending in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
            self.fail(f"{value} would hold data, and no picture; that takes --render.", param, ctx)
        if ending in DATA_ENDINGS and ending not in self._usable():
            usable = ", ".join(self._endings)
            self.fail(f"{value} can't be written as {ending}; end it in {usable}.", param, ctx)
        return super().convert(value, param, ctx)

    def _usable(self) -> tuple[str, ...]:
        """Arrays are binary, and as text they have tabs between their numbers."""
        has_arrays = not {".npy", ".npz"}.isdisjoint(self._endings)
        other = ".tsv" if ".txt" in self._endings else ".bin"
        return (*self._endings, other) if has_arrays else self._endings


class _BoxType(click.ParamType):
    name = "x,y,w,h"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Box:
        try:
            return Box.checked(map(float, re.split(r"\s*[,;]\s*|\s+", value.strip("()[] "))))
        except ValueError:
            self.fail(
                f"{value!r} is not a box; give four numbers, x,y,w,h, with w and h above 0.",
                param,
                ctx,
            )


# Whether a path exists is for its reader to say, with status 1 and the cause.
INPUT = click.Path(path_type=Path, readable=False)


def stacked(*options: Decorator) -> Decorator:
    """Return one decorator that adds the options in order."""
    return lambda command: functools.reduce(lambda c, option: option(c), options[::-1], command)


def gathered(
    name: str,
    settings: type,
    *options: Decorator,
    check_typed: Callable[[Any, Iterable[str]], None] | None = None,
) -> Decorator:
    """Add an option for each field of a settings class, and pass the command one instance."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_settings(*args: Any, **values: Any) -> Any:
            fields = {field.name: values.pop(field.name) for field in dataclasses.fields(settings)}
            group = settings(**fields)
            if check_typed:  # It gets the names of all options that the user gave.
                check_typed(group, filter(_is_typed, click.get_current_context().params))
            return command(*args, **values, **{name: group})

        return stacked(*options)(with_settings)

    return decorate


def typed_fields(*groups: Any) -> dict[str, object]:
    """Return the fields of gathered settings that the user gave, even at their default values."""
    return {
        name: value
        for group in groups
        for name, value in dataclasses.asdict(group).items()
        if _is_typed(name)
    }


def _is_typed(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def field_option(settings: type, name: str, *flags: str, **details: Any) -> Decorator:
    """Return the option for a field, whose default is the field's."""
    default = getattr(settings, name)
    return click.option(*flags, name, default=default, show_default=default is not None, **details)


def _trajectory_number(name: str, flag: str, help: str) -> Decorator:
    return field_option(TrajectorySettings, name, flag, tracking.flag(name), metavar="N", help=help)


def _tracker_field(name: str, type: Any, help: str) -> Decorator:
    return field_option(tracking.TrackerSettings, name, tracking.flag(name), type=type, help=help)


def _span_field(name: str, flag: str, help: str) -> Decorator:
    def convert(context: click.Context, _: click.Parameter, text: str | None) -> object:
        return None if text is None else position(text, flag)

    return field_option(
        Span, name, flag, f"--{name}", type=str, callback=convert, metavar="N|TIME", help=help
    )


span_options = gathered(
    "span",
    Span,
    _span_field("start", "-S", "Start at this frame, from 0, or at a time such as 1:30 or 12.5s."),
    _span_field("end", "-E", "Stop after this frame, or at this time."),
)

tracker_options = gathered(
    "tracker",
    tracking.TrackerSettings,
    field_option(
        tracking.TrackerSettings,
        "online",
        "--online",
        is_flag=True,
        help="Write each frame's boxes at once. By default, later frames correct earlier ones.",
    ),
    field_option(
        tracking.TrackerSettings,
        "backward",
        "--backward",
        is_flag=True,
        help="Also track each target backward from its first box.",
    ),
    _tracker_field(
        "method",
        click.Choice(tracking.METHODS),
        "adaptive is the more accurate, and notices when it loses a target. classic is KCF as"
        " published.",
    ),
    heading("The classic tracker, with --method classic"),
    _tracker_field("features", click.Choice(tracking.FEATURES), "The image features to track."),
    _tracker_field(
        "scale_mode",
        click.Choice(tracking.SCALE_MODES),
        "multi lets the box change size. single keeps its size. native keeps it too, and works"
        " at the video's own resolution.",
    ),
    _tracker_field("learning_rate", float, "The weight of each new frame in the model."),
    _tracker_field("kernel_sigma", float, "The width of the Gaussian kernel."),
    _tracker_field("label_sigma", float, "The width of the Gaussian label, in target sizes."),
    _tracker_field("regularization", float, "The lambda of the ridge regression."),
    _tracker_field("padding", float, "The side of the search window, in target sizes."),
    _tracker_field("template_size", int, "The search window is resized to this many pixels."),
    _tracker_field("scale_step", float, "The ratio between the three scales that are tried."),
    _tracker_field("scale_weight", float, "The factor on the response at a changed scale."),
)

trajectory_options = gathered(
    "trajectories",
    TrajectorySettings,
    field_option(
        TrajectorySettings,
        "preset",
        "--preset",
        type=click.Choice(PRESETS),
        help="exact reproduces DenseTrackStab. fast describes patches of shrunken frames, which is"
        " enough for most recognition; it chooses its own size, rate and patches.",
    ),
    click.option(  # The help shows no default, since an augmented encoding changes it.
        "--split-shots/--no-split-shots",
        default=TrajectorySettings.split_shots,
        help="Leave out trajectories that span a cut between shots.",
    ),
    field_option(
        TrajectorySettings,
        "stabilize",
        "--stabilize/--no-stabilize",
        help="Take the camera's motion out. --no-stabilize reproduces DenseTrack 1.2.",
    ),
    field_option(
        TrajectorySettings,
        "keypoints",
        "--keypoints",
        type=click.Choice(KEYPOINTS),
        help="Also match these keypoints to estimate the camera's motion, which is slower.",
    ),
    heading("DenseTrackStab's parameters"),
    _trajectory_number("length", "-L", "The length of a trajectory, in frames."),
    _trajectory_number("pitch", "-W", "The stride at which points are sampled, in pixels."),
    _trajectory_number("patch", "-N", "The side of the patch that is described, in pixels."),
    _trajectory_number("cells", "-s", "The number of cells along each side of the patch."),
    _trajectory_number("time_cells", "-t", "The number of cells along the trajectory."),
    _trajectory_number("levels", "-A", "The greatest number of spatial scales."),
    _trajectory_number("reseed", "-I", "Sample new points every N frames."),
    check_typed=TrajectorySettings.refuse_unused,
)

sampling_options = gathered(
    "sampling",
    Sampling,
    field_option(
        Sampling,
        "max_side",
        "--max-side",
        type=int,
        metavar="PX",
        help="Shrink the frames until their longer side is at most this, to save time and memory.",
    ),
    field_option(
        Sampling,
        "fps",
        "--fps",
        type=float,
        metavar="F",
        help="Use at most this many frames a second.",
    ),
)

extraction_options = stacked(heading("Extraction"), sampling_options, trajectory_options)

detection_options = gathered(
    "detection",
    Detection,
    field_option(
        Detection,
        "model",
        "--people-model",
        metavar="NAME",
        help="The person detector: a Hugging Face name, or a folder.",
    ),
    field_option(
        Detection,
        "every",
        "--detect-every",
        metavar="N",
        help="Detect people in every Nth frame, and track them in between.",
    ),
    field_option(
        Detection,
        "threshold",
        "--people-threshold",
        metavar="P",
        help="The lowest confidence at which a detection counts as a person.",
    ),
)


def asked_detection(people: str | None, detection: Detection) -> Detection | None:
    """Return the detector's settings for -H auto. Without that, refuse its options."""
    if people != "auto" and detection != Detection():
        raise click.UsageError(
            "--people-model, --detect-every and --people-threshold need -H auto."
        )
    return detection if people == "auto" else None


box_options = stacked(
    click.option(
        "--bbox",
        type=_BoxType(),
        multiple=True,
        help="A target's left, top, width and height in the first frame, in pixels. Repeat it for"
        " more targets.",
    ),
    click.option(
        "--bbox-file",
        type=INPUT,
        metavar="FILE",
        help="Read the boxes from a table of x,y,w,h and optionally id, frame, label and video; or"
        " from CVAT, COCO, YOLO, Pascal VOC, MOTChallenge, OTB or VOT labels.",
    ),
)

box_format_option = click.option(
    "--box-format",
    type=click.Choice(BOX_FORMATS),
    default=BOX_FORMATS[0],
    show_default=True,
    help="mot is MOTChallenge text; otb is bare x,y,w,h lines for one target.",
)


def threads_or_cores(context: click.Context, _: click.Parameter, threads: int | None) -> int:
    from kcfcli.core.threads import usable_cores

    return threads or usable_cores()


threads_option = click.option(
    "--threads",
    type=click.IntRange(1, MAX_THREADS),
    callback=threads_or_cores,
    metavar="N",
    help="Threads to use; all cores by default. The output is the same for any number.",
)


def jobs_option(**details: Any) -> Decorator:
    """Return -j, for a command on many videos."""
    return click.option(
        "-j",
        "--jobs",
        "--threads",
        "cores",
        type=click.IntRange(1, MAX_THREADS),
        metavar="N",
        help="Cores to use; all by default. The output is the same for any number.",
        **details,
    )


def output_option(help: str, endings: tuple[str, ...] = TEXT) -> Decorator:
    """Return -o, which gives None for standard output."""
    return click.option(
        "-o", "--output", type=Output(*endings, stdout=True), metavar="FILE", help=help
    )


def render_option(drawn: str) -> Decorator:
    """Return --render for a command on one video."""
    return click.option(
        "--render",
        type=INPUT,
        metavar="FILE",
        help=f"Draw {drawn} on the video (.mp4), or on a sheet of its frames (.png).",
    )
