"""The videos that release 0.1.0 read wrongly, so that its features of them can't be kept."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.video.conversion import Layout
from kcfcli.core.video.decoder import Decoder
from kcfcli.core.video.images import Images
from kcfcli.core.video.opening import open_video


@lru_cache(maxsize=1)  # It is asked once for each of a video's outputs.
def was_misread(path: str, fps: float | None) -> bool:
    """It cut deep images to 8 bits, took the first stream unmirrored, and trusted a stated rate."""
    try:
        if isinstance(source := open_video(Path(path)), Images):
            return source.is_deep
        with Decoder(Path(path)) as decoder:
            stream, (_, frame) = decoder.stream, next(decoder.frames(decoder.packets()))
            if Layout(frame).is_mirrored or stream.index > decoder.container.streams.video[0].index:
                return True
            rate = float(stream.average_rate or stream.guessed_rate or 0)
        times = source.times() if fps else None
    except KcfError:
        return True  # Extracting it again tells why.
    return times is not None and bool(abs(times * rate - np.arange(len(times))).max() >= 0.5)
