"""A Python caller's samples as clips: paths, or sequences of frames."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from kcfcli.core.arguments import checked_path
from kcfcli.core.errors import OptionError
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.recognition.clips import find_clips, one_clip_each


def sample_clips(samples: Any) -> list[Clip]:
    """A clip for each sample, in order. Paths may also be a table's only column."""
    if _is_path(samples) or not np.iterable(samples):
        raise OptionError(f"X is {samples!r:.60}; give a list of clips, even if there is only one.")
    if getattr(samples, "ndim", 1) == 2:
        table = np.asarray(samples)
        if table.shape[1] != 1:
            raise OptionError(f"X has {table.shape[1]} columns; give only the one of paths.")
        samples = table[:, 0]
    if not (samples := list(samples)):
        raise OptionError("X is empty; give at least one clip.")
    files = iter(one_clip_each([checked_path("X", each) for each in samples if _is_path(each)]))
    return [
        next(files) if _is_path(sample) else _of_frames(f"X[{index}]", sample)
        for index, sample in enumerate(samples)
    ]


def video_clips(video: Any) -> list[Clip]:
    """The videos that a path or several name or hold, or the one that some frames are."""
    if _is_path(video):
        video = [video]
    if isinstance(video, np.ndarray | Sequence) and not any(map(_is_path, video[:1])):
        return [_of_frames("video", video)]
    if not np.iterable(video):
        raise OptionError(f"video is {video!r:.60}; give a path, or a list of paths or frames.")
    return find_clips(checked_path("video", each) for each in video)


def _is_path(sample: object) -> bool:
    return isinstance(sample, str | os.PathLike)


def _of_frames(name: str, frames: Any) -> Clip:
    """Frames are read more than once, so an iterator won't do."""
    is_sequence = isinstance(frames, Sequence) or getattr(frames, "ndim", 0) > 0
    if not (is_sequence and len(frames) and all(map(_is_image, frames))):
        shown = f"{frames.dtype} {frames.shape}" if isinstance(frames, np.ndarray) else repr(frames)
        raise OptionError(
            f"{name} is {shown:.60}; give a clip's path, or its uint8 frames in a list or an array"
            " of (frames, h, w) or (frames, h, w, 3)."
        )
    return Clip(name, "", frames=frames)


def _is_image(frame: Any) -> bool:
    """A row of one colour frame would pass for a grey frame that is three pixels wide."""
    is_array = isinstance(frame, np.ndarray) and frame.dtype == np.uint8
    return is_array and frame.ndim in (2, 3) and frame.shape[1] > 4
