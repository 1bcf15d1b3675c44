"""Which files are videos, and which folders are image sequences, judged by names alone."""

import os
import re
from pathlib import Path

VIDEO_SUFFIXES = frozenset({
    ".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".h264", ".h265",
    ".hevc", ".ivf", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg",
    ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m",
})  # fmt: skip
IMAGE_SUFFIXES = frozenset({
    ".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp",
})  # fmt: skip
FRAME_FOLDERS = ("img", "color", "img1")  # where OTB, VOT and MOTChallenge keep the frames

_DIGITS = re.compile(r"([0-9]+)")


def numbered_images(folder: Path) -> list[Path]:
    """Return the frames of an image folder, or of its `img` folder as in OTB, in numeric order.

    The frames are the largest set of images whose names differ only in their numbers, so a
    thumbnail or a mask saved beside them is not taken for one.
    """
    places = (folder, *(folder / name for name in FRAME_FOLDERS))
    sequences = (_sequence(place) for place in places if place.is_dir())
    return max(sequences, key=len, default=[])


def _sequence(folder: Path) -> list[Path]:
    families: dict[tuple[str, ...], list[tuple[list[int], str]]] = {}
    for name in sorted(entry.name for entry in os.scandir(folder)):
        stem, dot, suffix = name.lower().rpartition(".")
        parts = _DIGITS.split(stem)
        if dot + suffix in IMAGE_SUFFIXES and len(parts) > 1 and not name.startswith("."):
            numbers = [int(digits) for digits in parts[1::2]]
            families.setdefault((*parts[::2], suffix), []).append((numbers, name))
    largest = max(families.values(), key=len) if families else []
    return [folder / name for _, name in sorted(largest)]
