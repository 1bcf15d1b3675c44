"""`kcf encode`: one input to a vector, a vector a clip, or a vector a frame."""

import logging
import os
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from kcfcli.core.encoding.codebook import Codebook
from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.settings import VectorSettings
from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.atomic import atomic_write, check_outputs
from kcfcli.core.formats.codebook import StoredCodebook
from kcfcli.core.formats.features.reader import Blocks
from kcfcli.core.formats.npy import open_npy
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.task import Outcome
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.recognition.clips import (
    STANDARD_INPUT,
    one_clip_each,
    pass_rows,
    read_clip,
    read_features,
    refuse_other_options,
    video_job,
)
from kcfcli.core.jobs.vectors import FrameVectorOutput, open_table, open_vector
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
    if (clip := _one_clip(source, stored)).kind != "features":
        with open_vector(output, stored, layout) as add:
            return read_clip(clip, Recipe.of(stored), add, run)
    clips = read_features(clip, stored.codebook.settings)
    name, blocks = first = next(clips)
    if name is not None:
        return _encode_named(chain([first], clips), stored.codebook, layout, source, output)
    with open_vector(output, stored, layout) as add:
        outcome = pass_rows(blocks, add)
        if later := next(clips, None):
            raise KcfError(f"The lines before '# {later[0]}' have no name; name all clips or none.")
        _keep_earlier_result(outcome, source, output)
    return outcome


def encode_frames(
    source: Path | None,
    output: FrameVectorOutput,
    frames: int | None = None,
    run: Callable[[VideoJob], Outcome] = run_job,
) -> Outcome:
    """Write a row for each frame. `frames` is their number, which feature lines don't tell."""
    clip, recipe = _one_clip(source, output.stored), Recipe.of(output.stored)
    if clip.kind == "video":
        if frames is not None:
            raise OptionError("--frames is for feature lines; a video's frames are counted.")
        return run(video_job(clip, recipe, output))
    if output.settings.align == "middle" and (recipe.trajectories.is_fast or recipe.sampling.fps):
        raise OptionError(
            "This codebook skips frames, and feature lines don't tell how many, so they can't be"
            " centred; give the video, or --align end."
        )
    with output.encoder(recipe.trajectories.steps) as encoder:
        outcome = read_clip(clip, recipe, encoder.add, run)
        _keep_earlier_result(outcome, source, output.path)
        encoder.finish(frames)
    if frames is None and encoder.count:
        log.info("The vectors stop at the last trajectory's end; --frames gives their number.")
    return outcome


def _one_clip(source: Path | None, stored: StoredCodebook) -> Clip:
    clip = STANDARD_INPUT if source is None else one_clip_each([source])[0]
    refuse_other_options([clip], Recipe.of(stored))
    return clip


def _keep_earlier_result(outcome: Outcome, source: Path | None, output: Path | None) -> None:
    """A pipe with no lines may be from a still clip, or from a program that was killed at once."""
    is_silent = not outcome.trajectories and (source is None or source.is_fifo())
    if not (is_silent and output and output.is_file() and output.stat().st_size):
        return
    if open_npy(output).any():
        raise KcfError(
            f"No feature lines came, and whatever was to write them may have been killed, so"
            f" {output} is kept. If the clip has no trajectories, remove that file first."
        )


def _encode_named(
    clips: Iterator[tuple[str | None, Blocks]],
    codebook: Codebook,
    layout: VectorSettings,
    source: Path | None,
    output: Path | None,
) -> Outcome:
    with open_table(output, codebook.vector_length(layout), "Named clips") as table:
        assert output is not None
        check_outputs([output, names := output.with_suffix(NAMES_SUFFIX)], [source])
        with atomic_write(names) as listing:
            for name, blocks in clips:
                encoder = FisherEncoder(codebook, layout)
                if pass_rows(blocks, encoder.add).trajectories:
                    table.write(encoder.vector()[None])
                    listing.write(os.fsencode(f"{name}\n"))
                else:
                    log.warning("%s: no trajectories, so it has no row.", name)
    return Outcome("ok" if table.count else "empty")
