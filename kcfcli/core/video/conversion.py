"""From decoded frames to upright BGR images of one size."""

import re

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from kcfcli.core.errors import KcfError

# Bytes: from a short clip's feature rows to just under the most that glibc learns from.
RECYCLED = 8_000_000, 33_000_000
# FFmpeg's numbers for the colour matrices that its scaler takes. It refuses the others, such as
# YCgCo, which its earlier versions read as BT.601, and BT.2020's constant luminance.
USUAL_MATRICES = frozenset({0, 1, 2, 4, 5, 6, 7, 9})
BT601, BT2020, BT2020_CONSTANT_LUMINANCE = 6, 9, 10
LUMA_FIRST = re.compile(r"yuv[aj]?4\d\dp|nv12|nv21|gray")  # pixel formats


class Layout:
    """The size and orientation that a video's first frame sets for all.

    Attributes:
        stored_size: The width and height before turning.
        is_transposed: Whether turning swaps them.
    """

    def __init__(self, first: av.VideoFrame) -> None:
        self.stored_size = first.width, first.height
        # The display matrix takes (x, y) to (a x + c y, b x + d y).
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        self.is_transposed = abs(int(b)) > abs(int(a))
        self.is_mirrored = int(a) * int(d) < int(b) * int(c)
        flips = (c < 0, b < 0) if self.is_transposed else (a < 0, d < 0)
        self._flip = {(True, False): 1, (False, True): 0, (True, True): -1}.get(flips)
        # glibc returns freed blocks to the system until it has seen a larger one freed. Each BGR
        # frame would then be faulted in anew, which costs twice as much as converting it.
        np.empty(np.clip(12 * first.width * first.height, *RECYCLED), np.uint8)

    @property
    def size(self) -> tuple[int, int]:
        return self.stored_size[::-1] if self.is_transposed else self.stored_size

    def upright(self, image: np.ndarray) -> np.ndarray:
        """Return a stored image turned and mirrored as a player shows it."""
        if self.is_transposed and self._flip in (0, 1):
            turn = cv2.ROTATE_90_CLOCKWISE if self._flip else cv2.ROTATE_90_COUNTERCLOCKWISE
            return cv2.rotate(image, turn)
        if self.is_transposed:
            image = cv2.transpose(image)
        if self._flip is not None:
            return cv2.flip(image, self._flip)
        return image if image.strides[0] > 0 else image.copy()  # raw AVI is stored bottom-up


class Converter:
    """Converts the frames of one reading. Use it from one thread at a time."""

    def __init__(self, name: str, layout: Layout) -> None:
        self._name, self._layout, self._reformatter = name, layout, VideoReformatter()

    def luma(self, frame: av.VideoFrame) -> np.ndarray | None:
        """Return the frame's luma plane upright, if it is 8 bits deep and of the video's size."""
        is_usual_size = (frame.width, frame.height) == self._layout.stored_size
        if not (is_usual_size and LUMA_FIRST.fullmatch(frame.format.name)):
            return None
        plane = frame.planes[0]
        if plane.line_size < 0:
            return None
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
        return self._layout.upright(rows[: frame.height, : frame.width])

    def bgr(self, frame: av.VideoFrame) -> np.ndarray:
        """Return the frame upright, at the video's size."""
        if frame.colorspace not in USUAL_MATRICES:
            frame.colorspace = BT2020 if frame.colorspace == BT2020_CONSTANT_LUMINANCE else BT601
        try:
            converted = self._reformatter.reformat(
                frame,
                *self._layout.stored_size,
                "bgr24",
                interpolation=Interpolation.BICUBIC,
                threads=1,
            )
        except av.FFmpegError as error:
            raise KcfError(
                f"{self._name}: its {frame.format.name} frames can't be converted"
                f" ({error.strerror}); convert the video to the pixel format yuv420p."
            ) from error
        return self._layout.upright(converted.to_ndarray())
