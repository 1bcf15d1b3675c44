"""From the path that a user gives to its source of frames."""

import stat
from pathlib import Path

from kcfcli.core.errors import KcfError, unreadable
from kcfcli.core.video.file import VideoFile
from kcfcli.core.video.images import open_folder, open_stack
from kcfcli.core.video.names import TIFF_SUFFIXES
from kcfcli.core.video.source import Source


def open_video(path: Path) -> Source:
    """Return the frames of a video file, an image folder or a TIFF stack, or raise KcfError."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            return open_folder(path)
    except OSError as error:
        remedy = "Only local files are read; download it first." if ":/" in str(path) else ""
        raise unreadable(path, error, remedy) from error
    if not stat.S_ISREG(status.st_mode):
        raise KcfError(f"{path} is a pipe or a device; save the video to a file first.")
    if status.st_size == 0:
        raise KcfError(f"{path} is an empty file; copy or download the video again.")
    return open_stack(path) if path.suffix.lower() in TIFF_SUFFIXES else VideoFile(path)
