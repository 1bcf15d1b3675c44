"""One video from source to outputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.jobs.engine.task import Outcome, Status
from kcfcli.core.jobs.outputs import Output, Setup, Sink
from kcfcli.core.jobs.people import PeopleFinder
from kcfcli.core.jobs.sampling import Sampler
from kcfcli.core.jobs.settings import Detection, Sampling, Span, Threads
from kcfcli.core.tracking.box import Mark, Result
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.video.ahead import read_ahead
from kcfcli.core.video.opening import open_video
from kcfcli.core.video.source import Picture, Source

if TYPE_CHECKING:
    from kcfcli.core.formats.boxes import BoxSource
    from kcfcli.core.jobs.tracking import Tracked, Tracking
    from kcfcli.core.tracking.targets import Targets
    from kcfcli.core.trajectories.extractor import Step

LEAST_READ_AHEAD = (
    200_000  # pixels; for the fast preset, fewer decode sooner than threads hand over
)

# Called once a frame with the frames done and, if it is known, their total.
Progress = Callable[[int, int | None], None]
# Called once a frame before the outputs. It may place targets, and returns False to stop.
Steer = Callable[[Picture, dict[str, Result], "Targets"], bool]


@dataclass(frozen=True)
class VideoJob:
    """What to do with one video. With a path as `video`, it can be pickled.

    Attributes:
        marks: The boxes to track from; with none, nothing is tracked.
        detection: Find people, and give them to the outputs in place of tracked marks.
        trajectories: What to extract, or None for nothing.
        people: A person-box file, or how to detect people, to keep out of the camera's motion.
        inside: A box file; only trajectories within its boxes are kept.
    """

    video: Path | Source
    outputs: tuple[Output, ...] = ()
    span: Span = field(default_factory=Span)
    marks: tuple[Mark, ...] = ()
    tracker: TrackerSettings = field(default_factory=TrackerSettings)
    detection: Detection | None = None
    trajectories: TrajectorySettings | None = None
    sampling: Sampling = field(default_factory=Sampling)
    people: BoxSource | Detection | None = None
    inside: BoxSource | None = None
    threads: Threads = 1

    def __post_init__(self) -> None:
        if self.people is not None and self.trajectories and not self.trajectories.stabilize:
            raise OptionError("-H serves stabilisation; drop it or --no-stabilize.")
        if self.trajectories:
            self.trajectories.refuse_unused(k for k, v in vars(self.sampling).items() if v)

    @property
    def is_fast(self) -> bool:
        """Whether it extracts with the fast preset."""
        return self.trajectories is not None and self.trajectories.is_fast


def run_job(job: VideoJob, progress: Progress | None = None) -> Outcome:
    """Run a job to its end. A failure raises KcfError and leaves no output file."""
    return VideoRun(job, progress).finish()


def warm_up(job: VideoJob) -> None:
    """Compile the kernels that a job needs, or load them, ahead of a timed run."""
    if job.marks:
        from kcfcli.core.tracking import tracker

        tracker.warm_up(job.tracker)
    if job.trajectories:
        from kcfcli.core.formats.features import writer
        from kcfcli.core.jobs import extraction

        extraction.warm_up(job.trajectories)
        writer.warm_up()


class VideoRun:
    """A job at work. Making it checks the inputs; iterating it runs the job and yields its steps.

    A run that is steered or reads a camera can't be repeated, so Ctrl-C finishes its outputs.
    """

    def __init__(
        self,
        job: VideoJob,
        progress: Progress | None = None,
        steer: Steer | None = None,
    ) -> None:
        self._job, self._progress, self._steer = job, progress, steer
        self._source = source = (
            job.video if isinstance(job.video, Source) else open_video(job.video)
        )
        span = job.span.in_frames(source)
        self._tracking: Tracking | None = None
        self._marks: list[Mark] = []
        if job.marks or steer:
            from kcfcli.core.jobs import tracking

            self._tracking = tracking.Tracking(job.marks, job.tracker, source, span, bool(steer))
            self._marks = sorted(self._tracking.marks, key=lambda mark: mark.frame)
            if job.tracker.backward and self._marks[0].frame == span.start and not job.trajectories:
                span = replace(span, start=0)  # -S then says where the box is, and nothing more.
        self._span = span
        count = (source.count if job.trajectories else source.expected_count)(span.end)
        self._setup = Setup(
            source,
            ids=tuple(dict.fromkeys(mark.id for mark in job.marks)),
            labels={mark.id: mark.label for mark in job.marks if mark.label},
            trajectories=job.trajectories,
            sampler=Sampler(source, span, job.sampling, job.is_fast),
            frame_count=None if count is None else max(count - span.start, 0),
        )
        self._finder = PeopleFinder(job.detection) if job.detection else None
        self._needs_pixels = bool(job.trajectories) or any(o.needs_pixels for o in job.outputs)
        self._extraction = None
        if job.trajectories:
            from kcfcli.core.jobs.extraction import Extraction

            self._extraction = Extraction(self._setup, span.start, job.people, job.inside)
        self._frames = self._rows = self._trajectories = self._progressed = 0
        self._last_frame, self._was_stopped = -1, False

    def __iter__(self) -> Iterator[Step]:
        interrupt = None
        with ExitStack() as stack:
            sinks = [stack.enter_context(output.open(self._setup)) for output in self._job.outputs]
            pictures = stack.enter_context(closing(self._tracked_pictures(sinks)))
            try:
                yield from self._steps(pictures, sinks)
            except KeyboardInterrupt as error:
                if not (self._frames and (self._steer or self._source.is_live)):
                    raise
                interrupt, self._was_stopped = error, True
            self._check_something_was_done()
        if interrupt:
            raise interrupt

    def finish(self) -> Outcome:
        """Run the job for the sake of its outputs."""
        for _ in self:
            pass
        return self.outcome

    @property
    def outcome(self) -> Outcome:
        """How the job ended, once it has."""
        source, notes = self._source, []
        status: Status = "ok"
        if self._extraction and not self._trajectories:
            status = "empty"
            notes.append(self._extraction.why_empty(self._frames))
        if source.damage:
            status = "damaged"
            notes.insert(0, f"damaged {source.damage}; {self._frames} frames were used")
        if source.resized:
            notes.append("frames of another size were scaled to {}x{}".format(*source.size))
        notes += source.notes
        if source.shown_size != source.size and (self._job.marks or self._job.inside):
            notes.append(
                "its pixels aren't square: boxes are in the stored {}x{} frame, which players show"
                " in the shape of {}x{}".format(*source.size, *source.shown_size)
            )
        end = self._span.end
        late = [mark for mark in self._marks if mark.frame > self._last_frame]
        late = [mark for mark in late if end is None or mark.frame <= end]
        if late and not self._was_stopped:
            notes.append(f"it ends before frame {late[0].frame}, where id {late[0].id} has a box")
        trajectories = self._trajectories if self._extraction else None
        return Outcome(status, self._frames, trajectories, "; ".join(notes))

    def _steps(self, pictures: Iterator[Picture], sinks: list[Sink]) -> Iterator[Step]:
        if self._extraction is None:
            for _ in pictures:
                pass
            return
        receivers = [sink.on_step for sink in sinks if sink.on_step]
        for step in self._extraction.steps(pictures, self._job.threads):
            self._trajectories += len(step.rows)
            for receive in receivers:
                receive(step)
            yield step

    def _tracked_pictures(self, sinks: list[Sink]) -> Generator[Picture, None, None]:
        job, source = self._job, self._source
        receivers = [sink.on_frame for sink in sinks if sink.on_frame]
        sees_all = self._tracking or self._finder
        stride = 1 if sees_all else self._setup.sampler.stride
        pictures = source.skimmed(self._span.start, self._span.end, stride)
        # The exact extractor's own threads already work while this one decodes.
        threads = job.threads() if callable(job.threads) else job.threads
        pays = math.prod(source.size) > LEAST_READ_AHEAD if job.is_fast else not self._extraction
        if threads > 1 and pays and not source.is_live:
            pictures = read_ahead(pictures)
        targets = self._tracking.targets if self._tracking else None
        with closing(pictures):
            for picture, results in self._results(pictures):
                if self._steer and targets and not self._steer(picture, results, targets):
                    self._was_stopped = True
                for receive in receivers:
                    receive(picture, results)
                self._frames += 1
                self._rows += len(results)
                self._last_frame = picture.number
                self._report(1)
                yield picture
                if self._was_stopped:
                    return

    def _results(self, pictures: Iterator[Picture]) -> Tracked:
        job, tracking = self._job, self._tracking
        if self._finder:
            return self._finder.find(pictures, job.threads)
        if tracking is None:
            return ((picture, {}) for picture in pictures)
        shown = pictures if tracking.targets or self._needs_pixels else None
        return tracking.results(shown, self._span, job.threads, self._report)

    def _report(self, frames: int) -> None:
        """Count frames towards the progress. After hindsight, outputs may read them all again."""
        self._progressed += frames
        if self._progress:
            total = self._setup.frame_count
            if self._tracking and not self._tracking.targets and self._needs_pixels:
                self._progress(self._progressed // 2, total)
            else:
                self._progress(min(self._progressed, total or self._progressed), total)

    def _check_something_was_done(self) -> None:
        """Too few frames are an empty result for trajectories, but a failure for the rest."""
        if self._was_stopped:
            return
        if self._job.marks and not self._rows:
            raise no_such_frame(self._source, self._marks[0].frame)
        if not self._frames and not self._extraction:
            raise no_such_frame(self._source, self._span.start)


def no_such_frame(source: Source, number: int) -> KcfError:
    """Return the error for a start that is past the end."""
    count = source.count()
    times = source.times()
    when = "" if times is None else f", at {times[-1]:.2f}s"
    last = "" if count is None else f" (its last is {count - 1}{when})"
    return KcfError(f"{source} ends before frame {number}{last}; start at an earlier frame.")
