"""The names of outputs. Each is known by the suffix that it adds to its video's name."""

import re

FEATURES = ".features."  # and then the format
VECTOR = ".fv.npy"
POINTS = ".points.txt"
HOMOGRAPHIES = ".homographies.txt"
RENDER = ".render.mp4"
BOXES_CSV = ".boxes.csv"
BOXES_TEXT = ".boxes.txt"
ROWS = ".rows.npy"  # in the cache, after a digest
# These two are no files.
PIPE = "pipe"
STREAM = "stream"

STALE = ".stale"  # is added to an output whose video has changed

_MADE_FROM_VIDEO = re.compile(r"(\.features)(\.txt|\.csv|\.npy)?(\.gz)?$|\.fv\.npy$", re.IGNORECASE)


def video_name(name: str) -> str:
    """a/clip.mp4 for a/clip.mp4.features.txt and a/clip.mp4.fv.npy."""
    return _MADE_FROM_VIDEO.sub("", name)
