"""Pictures of a scan: a chart of the whole video, and captions on its frames."""

from collections import Counter
from datetime import timedelta

import cv2
import numpy as np

from kcfcli.core.encoding.scanning import Segment
from kcfcli.core.formats.segments import Scan
from kcfcli.core.video.resizing import Size, fitted_size, resized
from kcfcli.core.view.drawing import (
    BLACK,
    COLOURS,
    GUTTER,
    MAX_CAPTION,
    WHITE,
    Colour,
    draw_label,
    write_text,
)

WIDTH, LEFT, RIGHT = 1600, 200, 24  # of the chart, and its margins
PLOT = WIDTH - LEFT - RIGHT
TEXT, LANE, TILE = 22, 34, (164, 124)
MOST_LANES = 24
PALE = (243, 243, 243)
INKS = tuple(colour for colour in COLOURS if colour != WHITE)
TICKS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)  # seconds or frames
MOST_TICKS = 14
LEGEND = "Bars are segments. The black line in a lane is the probability of its class, from 0 to 1."


class Chart:
    """Thumbnails of the longest segments, and below them a lane for each class.

    A lane has its class's segments as bars, and its probability as a line from 0 to 1.

    Attributes:
        key_frames: The frames that `add` needs, each with its tile's left edge and its segment.
    """

    def __init__(self, scan: Scan, size: Size) -> None:
        self._scan, self._colours = scan, _colours(scan)
        self._tile = fitted_size((size[0] * TILE[0], size[1] * TILE[0]), TILE)
        lanes = sorted(list(self._colours)[:MOST_LANES])
        self._top = TEXT + (self._tile[1] + 2 * TEXT + GUTTER) * bool(scan.segments) + GUTTER
        self._lane_tops = {label: self._top + row * LANE for row, label in enumerate(lanes)}
        bottom = self._top + len(lanes) * LANE
        self.image = np.full((bottom + 2 * TEXT + GUTTER, WIDTH, 3), WHITE, np.uint8)
        title = f"{scan.name[-100:]}: {len(scan.segments)} segments in {len(scan.times)} frames"
        if len(lanes) < len(scan.classes):
            title += f"; the {len(lanes)} commonest of {len(scan.classes)} classes"
        write_text(self.image, title, GUTTER, TEXT - 6, 0.5)
        for label, top in self._lane_tops.items():
            self._draw_lane(label, top)
        self._draw_axis(bottom)
        write_text(self.image, LEGEND, LEFT, bottom + 2 * TEXT - 4, 0.45)
        self.key_frames = self._placed_tiles()

    def add(self, frame: int, image: np.ndarray) -> None:
        """Draw one of `key_frames`, with a line of its class's colour to its segment's bar."""
        (left, segment), (width, height) = self.key_frames[frame], self._tile
        colour, top = self._colours[segment.label], TEXT + GUTTER
        tile = resized(image, self._tile).copy()
        draw_label(tile, _caption(self._scan, segment), colour)
        self.image[top : top + height, left : left + width] = tile
        self.image[top + height : top + height + GUTTER, left : left + width] = colour
        if segment.label in self._lane_tops:
            x, bar = self._x(frame), self._lane_tops[segment.label]
            line = [(left + width // 2, top + height + GUTTER), (x, self._top - GUTTER), (x, bar)]
            cv2.polylines(self.image, [np.array(line, np.int32)], False, colour, 2, cv2.LINE_AA)

    def _x(self, frame: float) -> int:
        return LEFT + int(frame / len(self._scan.times) * PLOT)

    def _placed_tiles(self) -> dict[int, tuple[int, Segment]]:
        """Each class's longest segment comes first. A tile is as near to its time as it can be."""
        pitch, ranks = self._tile[0] + GUTTER, Counter[int]()
        ranked: list[tuple[int, int, Segment]] = []
        for segment in sorted(self._scan.segments, key=lambda each: each.start - each.end):
            ranked.append((ranks[segment.label], len(ranked), segment))
            ranks[segment.label] += 1
        chosen = sorted(segment for *_, segment in sorted(ranked)[: (WIDTH - GUTTER) // pitch])
        tiles, least = {}, GUTTER
        for index, segment in enumerate(chosen):
            middle, most = (segment.start + segment.end) // 2, WIDTH - (len(chosen) - index) * pitch
            left = min(max(self._x(middle) - pitch // 2, least), most)
            tiles[middle], least = (left, segment), left + pitch
        return tiles

    def _draw_lane(self, label: int, top: int) -> None:
        scan, height = self._scan, LANE - GUTTER
        lane = self.image[top : top + height]
        lane[:, LEFT : LEFT + PLOT] = PALE
        write_text(lane, scan.classes[label][:MAX_CAPTION], GUTTER, height // 2 + 5, 0.5)
        for start, end, _, _ in (each for each in scan.segments if each.label == label):
            left = self._x(start)
            lane[:, left : max(self._x(end + 1), left + 1)] = self._colours[label]
        # Where a pixel holds several windows, the line gives their mean.
        centres = (scan.windows.starts + scan.windows.ends + 1) / 2
        columns, which = np.unique([self._x(each) for each in centres], return_inverse=True)
        means = np.bincount(which, np.nan_to_num(scan.probabilities[:, label])) / np.bincount(which)
        line = np.column_stack([columns, (1 - means) * (height - 1)]).round().astype(np.int32)
        cv2.polylines(lane, [line], False, BLACK, 1, cv2.LINE_AA)

    def _draw_axis(self, top: int) -> None:
        times = self._scan.times
        is_timed = not np.isnan(times).any()
        places = times if is_timed else np.arange(len(times))
        least = places[-1] / MOST_TICKS
        step = next((each for each in TICKS if each >= least), TICKS[-1] * -(-least // TICKS[-1]))
        write_text(self.image, "time" if is_timed else "frame", GUTTER, top + TEXT - 4, 0.5)
        for place in range(0, int(places[-1]) + 1, int(step)):
            x = self._x(int(np.searchsorted(places, place)))
            text = str(timedelta(seconds=place)).removeprefix("0:") if is_timed else str(place)
            self.image[top - GUTTER : top + 2, x] = BLACK
            write_text(self.image, text, x - 4 * len(text), top + TEXT - 4, 0.42)


class Captions:
    """Puts its segment's label on each frame, and a bar of the whole video along the bottom."""

    def __init__(self, scan: Scan, size: Size) -> None:
        self._scan, self._colours = scan, _colours(scan)
        self._segment_of = np.full(len(scan.times), -1, np.int32)
        for index, (start, end, _, _) in enumerate(scan.segments):
            self._segment_of[start : end + 1] = index
        colours = np.array([*(self._colours[each.label] for each in scan.segments), BLACK])
        self._bar = colours[self._segment_of[np.arange(size[0]) * len(scan.times) // size[0]]]

    def drawn(self, frame: int, image: np.ndarray) -> np.ndarray:
        image, (height, width, _) = image.copy(), image.shape
        if (index := self._segment_of[frame]) >= 0:
            segment = self._scan.segments[index]
            draw_label(image, _caption(self._scan, segment), self._colours[segment.label])
        bar, now = image[-max(height // 40, 4) :], frame * width // len(self._segment_of)
        bar[:] = self._bar
        bar[:, now : now + max(width // 320, 2)] = WHITE
        return image


def _caption(scan: Scan, segment: Segment) -> str:
    return f"{scan.classes[segment.label][:MAX_CAPTION]} {segment.probability:.2f}"


def _colours(scan: Scan) -> dict[int, Colour]:
    """Each class's colour, in the order of the frames that they have, the most first."""
    frames = Counter(dict.fromkeys(range(len(scan.classes)), 0))
    for start, end, label, _ in scan.segments:
        frames[label] += end - start + 1
    return {label: INKS[rank % len(INKS)] for rank, (label, _) in enumerate(frames.most_common())}
