"""Boxes, trails and captions on BGR images, drawn in place."""

import zlib
from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np

from kcfcli.core.tracking.box import Result

Colour = tuple[int, int, int]

# Okabe and Ito's colours, which stay distinct with colour blindness. Red is kept for "lost".
COLOURS = ((66, 228, 240), (233, 180, 86), (167, 121, 204), (0, 159, 230), (115, 158, 0))
LOST, BLACK, WHITE = (40, 40, 230), (0, 0, 0), (255, 255, 255)
TRAIL, TRAIL_HEAD = (80, 255, 80), (200, 0, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
SHIFT = 4  # fractional bits of the points given to OpenCV
FAR = 1 << 20  # keeps those points within an int32
MAX_CAPTION = 24
GUTTER = 4


def draw_results(
    image: np.ndarray, results: Mapping[str, Result], scale: Sequence[float] = (1, 1)
) -> None:
    """Outline each target under its id; a lost one is red and has only its corners."""
    weight = 2 * _weight(image)
    for id, (box, _, status) in results.items():
        x, y, w, h = box
        corners = np.array([(x, y), (x + w, y), (x + w, y + h), (x, y + h)]) * scale - 0.5
        if status == "lost":
            before, after = np.roll(corners, 1, axis=0), np.roll(corners, -1, axis=0)
            lines = np.stack([(3 * corners + before) / 4, corners, (3 * corners + after) / 4], 1)
            colour, caption = LOST, f"{id[:MAX_CAPTION]} lost"
        else:
            lines = corners[np.newaxis, [0, 1, 2, 3, 0]]
            colour, caption = _colour(id), id[:MAX_CAPTION]
        _polylines(image, lines, colour, weight)
        draw_caption(image, caption, corners[0] - weight / 2, colour)


def draw_trails(image: np.ndarray, trails: Iterable[np.ndarray]) -> None:
    """Draw groups of (n, points, 2) paths, each with a dot at its newest point."""
    weight, heads = _weight(image), []
    for paths in trails:
        _polylines(image, paths, TRAIL, weight)
        heads.append(paths[:, -1])
    if heads:
        dot = np.argwhere(np.ones((weight + 1, weight + 1))) - weight / 2
        pixels = np.rint(np.concatenate(heads)[:, np.newaxis] + dot).astype(int)
        height, width = image.shape[:2]
        image[pixels[..., 1].clip(0, height - 1), pixels[..., 0].clip(0, width - 1)] = TRAIL_HEAD


def draw_caption(image: np.ndarray, text: str, corner: Sequence[float], colour: Colour) -> None:
    """Write on a patch of colour whose bottom left is at `corner`, moved to stay in the image."""
    text = text.encode(errors="replace").decode()
    weight = _weight(image)
    size, margin = 0.42 * weight, 2 * weight
    (width, height), _ = cv2.getTextSize(text, FONT, size, weight)
    width, height = width + 2 * margin, height + 2 * margin
    left = round(max(0, min(corner[0], image.shape[1] - width)))
    bottom = round(max(height, min(corner[1], image.shape[0])))
    cv2.rectangle(image, (left, bottom - height), (left + width, bottom), colour, cv2.FILLED)
    ink = WHITE if colour in (LOST, BLACK) else BLACK
    cv2.putText(image, text, (left + margin, bottom - margin), FONT, size, ink, weight, cv2.LINE_AA)


def contact_sheet(tiles: Sequence[np.ndarray], columns: int) -> np.ndarray:
    """Return images of one size laid out in rows on white."""
    height, width = np.add(tiles[0].shape[:2], GUTTER)
    rows, columns = -(-len(tiles) // columns), min(columns, len(tiles))
    sheet = np.full((rows * height + GUTTER, columns * width + GUTTER, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = index // columns * height, index % columns * width
        sheet[top + GUTTER : top + height, left + GUTTER : left + width] = tile
    return sheet


def _colour(id: str) -> Colour:
    is_number = id.isdecimal() and len(id) < 10
    index = int(id) - 1 if is_number else zlib.crc32(id.encode(errors="replace"))
    return COLOURS[index % len(COLOURS)]


def _weight(image: np.ndarray) -> int:
    return max(1, round(max(image.shape[:2]) / 900))


def _polylines(image: np.ndarray, lines: np.ndarray, colour: Colour, weight: int) -> None:
    fixed = np.rint(np.clip(lines, -FAR, FAR) * (1 << SHIFT)).astype(np.int32, order="C")
    cv2.polylines(image, list(fixed), False, colour, weight, cv2.LINE_AA, SHIFT)
