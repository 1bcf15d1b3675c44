"""Boxes, trails and captions on BGR images, drawn in place."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import cv2
import numpy as np

from kcfcli.core.tracking.box import Result

Colour = tuple[int, int, int]

# The first five are Okabe and Ito's, which stay distinct with colour blindness. Red means "lost".
COLOURS = (
    *((66, 228, 240), (233, 180, 86), (167, 121, 204), (0, 159, 230), (115, 158, 0)),
    *((255, 255, 255), (230, 60, 20), (255, 0, 255), (220, 255, 90), (150, 20, 110)),
)
LOST, BLACK, WHITE = (40, 40, 230), (0, 0, 0), (255, 255, 255)
TRAIL, TRAIL_HEAD = (80, 255, 80), (200, 0, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
SHIFT = 4  # fractional bits of the points given to OpenCV
FAR = 1 << 20  # keeps those points within an int32
MAX_CAPTION = 24
CAPTION_ROWS = 8
GUTTER = 4


class Palette:
    """Each target keeps the colour that it gets when it is first drawn.

    That is the one unused for longest, so up to ten targets in a frame all differ.
    """

    def __init__(self) -> None:
        self._colours: dict[str, Colour] = {}
        self._idle_first = dict.fromkeys(COLOURS)

    def colours(self, ids: Collection[str]) -> Mapping[str, Colour]:
        """Return the colours by id, for a frame that shows these targets."""
        for id in sorted(ids, key=lambda id: id not in self._colours):
            colour = self._colours.setdefault(id, next(iter(self._idle_first)))
            self._idle_first[colour] = self._idle_first.pop(colour)
        return self._colours

    def colour(self, id: str) -> Colour:
        """Return one target's colour."""
        return self._colours.get(id) or self.colours([id])[id]

    def pass_on(self, id: str, name: str) -> None:
        """Let a target keep its colour under a new name."""
        self._colours[name] = self.colour(id)


def draw_results(
    image: np.ndarray,
    results: Mapping[str, Result],
    scale: Sequence[float] = (1, 1),
    palette: Palette | None = None,
    footer: str = "",
) -> None:
    """Outline each target beside its id; a lost one is red and has only its corners.

    Args:
        palette: One that lasts from frame to frame.
        footer: Text for the bottom left corner.
    """
    weight = 2 * _weight(image)
    present = [id for id, result in results.items() if result.status != "lost"]
    colours, captions = (palette or Palette()).colours(present), []
    for id, (box, _, status) in results.items():
        x, y, w, h = box
        corners = np.array([(x, y), (x + w, y), (x + w, y + h), (x, y + h)]) * scale - 0.5
        if status == "lost":
            before, after = np.roll(corners, 1, axis=0), np.roll(corners, -1, axis=0)
            lines = np.stack([(3 * corners + before) / 4, corners, (3 * corners + after) / 4], 1)
            colour, caption = LOST, f"{id[:MAX_CAPTION]} lost"
        else:
            lines = corners[np.newaxis, [0, 1, 2, 3, 0]]
            colour, caption = colours[id], id[:MAX_CAPTION]
        _polylines(image, lines, colour, weight)
        outline = np.clip([corners[0] - weight / 2, corners[2] + weight / 2], -FAR, FAR)
        captions.append((caption, colour, outline.ravel().tolist()))
    captions.sort(key=lambda caption: caption[1] == LOST)  # The others choose their places first.
    if footer:
        captions.insert(0, (footer, BLACK, [0, image.shape[0]] * 2))
    taken = np.zeros(image.shape[:2], bool)
    for caption, colour, edges in captions:
        _draw_caption(image, caption, colour, edges, taken)


def draw_label(image: np.ndarray, text: str, colour: Colour) -> None:
    """Write on a patch of colour in the top left corner."""
    _draw_caption(image, text, colour, [0, 0, 0, 0], np.zeros(image.shape[:2], bool))


def write_text(image: np.ndarray, text: str, x: int, y: int, size: float) -> None:
    """Write one line in black, from its bottom left corner."""
    text = " ".join(text.encode(errors="replace").decode().split())
    cv2.putText(image, text, (x, y), FONT, size, BLACK, 1, cv2.LINE_AA)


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


def _draw_caption(
    image: np.ndarray, text: str, colour: Colour, edges: Sequence[float], taken: np.ndarray
) -> None:
    """Write on a patch of colour by a box, in the first place not `taken`, if there is one."""
    text = text.encode(errors="replace").decode()
    weight = _weight(image)
    size, margin = 0.42 * weight, 2 * weight
    (width, height), _ = cv2.getTextSize(text, FONT, size, weight)
    width, height = width + 2 * margin, height + 2 * margin
    for x, y in _caption_places(edges, width, height):
        left = round(max(0, min(x, image.shape[1] - width)))
        top = round(max(0, min(y, image.shape[0] - height)))
        patch = np.s_[top : top + height, left : left + width]
        if not taken[patch].any():
            taken[patch], image[patch] = True, colour
            is_dark = np.dot(colour, (0.11, 0.59, 0.3)) < 110
            origin = left + margin, top + height - margin
            ink = WHITE if is_dark else BLACK
            cv2.putText(image, text, origin, FONT, size, ink, weight, cv2.LINE_AA)
            return


def _caption_places(edges: Sequence[float], width: int, height: int) -> Iterator[Sequence[float]]:
    """Yield top left corners: above and below a box's corners, then in rows further from it."""
    left, top, right, bottom = edges
    for row in range(CAPTION_ROWS):
        for y in (top - (row + 1) * (height + 1) + 1, bottom + 1 + row * (height + 1)):
            yield left, y
            yield right - width, y


def contact_sheet(tiles: Sequence[np.ndarray], columns: int) -> np.ndarray:
    """Return images of one size laid out in rows on white."""
    height, width = np.add(tiles[0].shape[:2], GUTTER)
    rows, columns = -(-len(tiles) // columns), min(columns, len(tiles))
    sheet = np.full((rows * height + GUTTER, columns * width + GUTTER, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = index // columns * height, index % columns * width
        sheet[top + GUTTER : top + height, left + GUTTER : left + width] = tile
    return sheet


def _weight(image: np.ndarray) -> int:
    return max(1, round(max(image.shape[:2]) / 900))


def _polylines(image: np.ndarray, lines: np.ndarray, colour: Colour, weight: int) -> None:
    fixed = np.rint(np.clip(lines, -FAR, FAR) * (1 << SHIFT)).astype(np.int32, order="C")
    cv2.polylines(image, list(fixed), False, colour, weight, cv2.LINE_AA, SHIFT)
