"""`kcf encode`: one input to a vector, a vector a clip, or a vector a frame."""

import logging
import os
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from kcfcli.core.encoding.codebook import Codebook
from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.settings import VectorSettings
from kcfcli.core.encoding.windows import WindowEncoder, WindowReducer
from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.atomic import atomic_write, check_outputs, open_output
from kcfcli.core.formats.codebook import StoredCodebook
from kcfcli.core.formats.features.reader import Blocks, read_clips
from kcfcli.core.formats.npy import NpyWriter
from kcfcli.core.formats.vector import origin_of, write_vector
from kcfcli.core.jobs.engine.discovery import Clip, absolute
from kcfcli.core.jobs.engine.task import Outcome
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.recognition.clips import (
    find_clips,
    lines_outcome,
    read_clip,
    read_lines,
)
from kcfcli.core.jobs.vectors import open_vector
from kcfcli.core.jobs.video_job import VideoJob, run_job

NAMES_SUFFIX = ".names.txt"

log = logging.getLogger(__name__)


def encode(
    source: Path | None,
    stored: StoredCodebook,
    layout: VectorSettings,
    output: Path | None,
    run: Callable[[VideoJob], Outcome] = run_job,
) -> Outcome:
    """Write the vector of a video or of feature lines, which for None are on standard input.

    Lines that name their clips give a row for each clip, and a file of the names.
    """
    clip, codebook = _one_clip(source), stored.codebook
    if clip and clip.kind != "features":
        with open_vector(output, stored, layout) as add:
            return read_clip(clip, Recipe.of(stored), add, run)
    with open_output(output) as stream:
        clips = read_clips(source, codebook.settings.row_length)
        name, blocks = first = next(clips)
        if name is not None:
            if output is None or not stream.seekable():
                raise OptionError("Named clips give two files; give -o FILE.npy.")
            names = output.with_suffix(NAMES_SUFFIX)
            check_outputs([output, names], [source])
            return _encode_named(chain([first], clips), codebook, layout, stream, names)
        encoder = _encoded(blocks, codebook, layout)
        if later := next(clips, None):
            raise KcfError(
                f"The lines before '# {later[0]}' have no name; name every clip or none."
            )
        write_vector(stream, encoder.vector(), origin_of(stored, layout))
        return lines_outcome(encoder.count)


def encode_frames(
    source: Path | None,
    stored: StoredCodebook,
    output: Path | None,
    frames: int | None = None,
    run: Callable[[VideoJob], Outcome] = run_job,
) -> Outcome:
    """Write a row for each frame. `frames` is their number, which feature lines don't tell."""
    clip, recipe, windows = _one_clip(source), Recipe.of(stored), stored.windows
    is_video = clip is not None and clip.kind == "video"
    if windows is None:
        raise OptionError("--per-frame needs a codebook made with --window, such as --window 20.")
    if is_video and frames is not None:
        raise OptionError("--frames is for feature lines; a video's frames are counted.")
    with open_output(output) as stream:
        if output is None or not stream.seekable():
            raise OptionError("--per-frame can't write down a pipe; give -o FILE.npy.")
        table = NpyWriter(stream, len(windows.projection.axes))
        reducer = WindowReducer(windows.projection, table.write)
        encoder = WindowEncoder(stored.codebook, windows.frames, reducer.add)
        if clip:
            outcome = read_clip(clip, recipe, encoder.add, run)
        else:
            outcome = read_lines(None, recipe, encoder.add)
        encoder.finish(outcome.frames if is_video else frames)
        reducer.flush()
        table.finish()
    if not is_video and frames is None and encoder.count:
        log.info(
            "The rows end with the last trajectory, at frame %d; see --frames.", table.count - 1
        )
    return outcome


def _one_clip(source: Path | None) -> Clip | None:
    if source is None:
        return None
    clip, *others = find_clips([source])
    if others or clip.path != absolute(source):
        raise OptionError(f"{source} is a folder of clips; `kcf batch --codebook` encodes those.")
    return clip


def _encoded(blocks: Blocks, codebook: Codebook, layout: VectorSettings) -> FisherEncoder:
    encoder = FisherEncoder(codebook, layout)
    for rows in blocks:
        encoder.add(rows)
    return encoder


def _encode_named(
    clips: Iterator[tuple[str | None, Blocks]],
    codebook: Codebook,
    layout: VectorSettings,
    stream: BinaryIO,
    names: Path,
) -> Outcome:
    table, count = NpyWriter(stream, codebook.vector_length(layout)), 0
    with atomic_write(names) as listing:
        for name, blocks in clips:
            encoder = _encoded(blocks, codebook, layout)
            count += encoder.count
            if encoder.count:
                table.write(encoder.vector()[None])
                listing.write(os.fsencode(f"{name}\n"))
            else:
                log.warning("%s: no trajectories, so it has no row.", name)
        table.finish()
    return Outcome("ok" if count else "empty", 0, count, "")
