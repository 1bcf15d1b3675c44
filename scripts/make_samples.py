"""Generate videos whose answers are known: textured objects before a moving camera.

python scripts/make_samples.py demo/samples
python scripts/make_samples.py long.mp4 --size 1280x720 --frames 3000 --objects 5
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import av
import click
import cv2
import numpy as np

Box = tuple[float, float, float, float]  # x, y, w, h in pixels of the frame

# Each motion maps a phase to an offset from -1 to 1 along x and y, and a factor on the size.
MOTIONS: dict[str, Callable[[float], tuple[float, float, float]]] = {
    "slide": lambda phase: (np.sin(phase), 0, 1),
    "bounce": lambda phase: (0, np.sin(2 * phase) / 2, 1),
    "circle": lambda phase: (np.cos(2 * phase) / 2, np.sin(2 * phase) / 2, 1),
    "approach": lambda phase: (np.sin(phase) / 2, np.cos(phase) / 2, 1.4 ** np.sin(phase)),
}
SAMPLE_CLASSES = ("slide", "bounce", "circle")
CODECS = {".avi": "mpeg4", ".mkv": "ffv1"}  # otherwise H.264; FFV1 is lossless


@dataclass(frozen=True)
class Scene:
    """Objects moving over a background that a camera pans, turns and zooms across.

    Attributes:
        paths: For each object, a function from the frame number to its box, or to None while it
            is hidden. Later objects cover earlier ones.
        camera: The background's greatest speed, roughly, in pixels a frame; 0 holds it still.
        seed: Chooses the textures and the camera's course.
    """

    width: int = 320
    height: int = 240
    length: int = 40
    paths: Sequence[Callable[[int], Box | None]] = ()
    camera: float = 0.0
    seed: int = 0

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.frame, range(self.length))

    def __len__(self) -> int:
        return self.length

    def frame(self, number: int) -> np.ndarray:
        """A frame as BGR uint8 (height, width, 3)."""
        size = (self.width, self.height)
        image = cv2.warpPerspective(
            self._background, self._view(number), size, borderMode=cv2.BORDER_REFLECT
        )
        for path, skin in zip(self.paths, self._skins, strict=True):
            if box := path(number):
                _paste(image, skin, box)
        return image

    def boxes(self, target: int = 0) -> np.ndarray:
        """An object's true boxes, (length, 4), with NaN while it is hidden."""
        path = self.paths[target]
        return np.array([path(number) or (np.nan,) * 4 for number in range(self.length)], float)

    def homography(self, number: int) -> np.ndarray:
        """The (3, 3) map of background pixels from the frame before `number` to that frame."""
        return self._view(number) @ np.linalg.inv(self._view(number - 1))

    def _view(self, number: int) -> np.ndarray:
        """The map from background to frame. It swings, so that a scene can run to any length."""
        rates = np.array([0.05, 0.037, 0.029, 0.023])
        phases = np.random.default_rng(self.seed).uniform(0, 2 * np.pi, 4)
        across, down, turn, zoom = self.camera / rates * np.sin(rates * number + phases)
        radius = np.hypot(self.width, self.height) / 2
        view = cv2.getRotationMatrix2D(
            (self.width / 2, self.height / 2),
            np.degrees(turn / radius / 4),
            np.exp(zoom / radius / 8),
        )
        view[:, 2] += (across, down / 2)
        return np.vstack([view, (0, 0, 1)])

    @cached_property
    def _background(self) -> np.ndarray:
        return texture(self.width, self.height, self.seed) // 2 + 64

    @cached_property
    def _skins(self) -> list[np.ndarray]:
        skins = []
        for index, path in enumerate(self.paths):
            _, _, width, height = next(filter(None, map(path, range(self.length))), (0, 0, 1, 1))
            seed = 1000 * (self.seed + 1) + index
            skin = texture(max(round(width), 2), max(round(height), 2), seed)
            tint = np.random.default_rng(seed).permutation([1.0, 0.75, 0.4])
            skins.append((skin * tint).astype(np.uint8))
        return skins


def texture(width: int, height: int, seed: int = 0) -> np.ndarray:
    """BGR noise with detail from 3 to 48 pixels across, which gives corners at every scale."""
    random = np.random.default_rng(seed)
    total = np.zeros((height, width, 3), np.float32)
    for grain in (3, 6, 12, 24, 48):
        shape = (height // grain + 2, width // grain + 2)
        noise = random.normal(size=(*shape, 1)) + random.normal(scale=0.4, size=(*shape, 3))
        total += cv2.resize(
            noise.astype(np.float32), None, fx=grain, fy=grain, interpolation=cv2.INTER_CUBIC
        )[:height, :width]
    return np.clip(128 + 64 * (total - total.mean()) / total.std(), 0, 255).astype(np.uint8)


def _paste(image: np.ndarray, skin: np.ndarray, box: Box) -> None:
    """Draw `skin` over `box`, which may lie between pixels or past the edge."""
    x, y, w, h = box
    left, top = max(int(x) - 1, 0), max(int(y) - 1, 0)
    region = image[top : max(int(y + h) + 2, 0), left : max(int(x + w) + 2, 0)]
    if not region.size:
        return
    sx, sy = w / skin.shape[1], h / skin.shape[0]
    place = np.array([[sx, 0, x - left + (sx - 1) / 2], [0, sy, y - top + (sy - 1) / 2]])
    size = region.shape[1::-1]
    drawn = cv2.warpAffine(skin, place, size, borderMode=cv2.BORDER_REPLICATE)
    cover = cv2.warpAffine(np.ones(skin.shape[:2], np.float32), place, size)
    region[:] = cv2.blendLinear(drawn, region, cover, 1 - cover)


def moving_scene(
    motion: str = "slide",
    width: int = 320,
    height: int = 240,
    length: int = 40,
    *,
    objects: int = 1,
    camera: float = 0.7,
    seed: int = 0,
) -> Scene:
    """A scene of objects that stay in view, each with one of MOTIONS at a few pixels a frame."""
    random = np.random.default_rng(seed)
    side = min(width, height)

    def path() -> Callable[[int], Box]:
        size = side * random.uniform(0.24, 0.32, 2) / max(objects / 2, 1) ** 0.5
        reach = side / 4
        margin = reach + 0.7 * size
        home = random.uniform(margin, np.array([width, height]) - margin)
        start = random.uniform(0, 2 * np.pi)
        rate = random.choice([-1, 1]) * random.uniform(2.5, 3.5) * (side / 240) ** 0.5 / reach

        def box(number: int) -> Box:
            across, down, growth = MOTIONS[motion](start + rate * number)
            w, h = size * growth
            return (home[0] + reach * across - w / 2, home[1] + reach * down - h / 2, w, h)

        return box

    return Scene(width, height, length, [path() for _ in range(objects)], camera, seed)


def write_video(path: Path, frames: Iterable[np.ndarray], fps: int = 25) -> Path:
    """Save BGR frames: lossless as .mkv, MPEG-4 as .avi, and otherwise H.264."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = iter(frames)
    first = next(frames)
    height, width = first.shape[:2]
    codec = CODECS.get(path.suffix.lower(), "libx264")
    with path.open("wb") as file, av.open(file, "w") as container:
        # With its macroblock tree, x264 gives other pixels in each run on some processors.
        x264 = {"crf": "16", "preset": "veryfast", "x264-params": "mbtree=0"}
        options = x264 if codec == "libx264" else {}
        stream = container.add_stream(codec, fps, options, width=width, height=height)
        assert isinstance(stream, av.VideoStream)
        if codec == "ffv1":
            stream.codec_context.pix_fmt = "bgr0"
        elif codec == "mpeg4":
            stream.codec_context.bit_rate = width * height * fps
        elif width % 2 or height % 2:
            stream.codec_context.pix_fmt = "yuv444p"
        for frame in chain([first], frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())
    return path


def write_clip(path: Path, scene: Scene) -> Path:
    """Save a scene with its answers beside it.

    For clip.mp4, clip.bbox.txt has the first object's starting box, clip.truth.txt its box in each
    frame, and clip.homographies.txt each frame's number and nine values.
    """
    write_video(path, scene)
    if scene.paths:
        boxes = scene.boxes()
        np.savetxt(path.with_suffix(".bbox.txt"), boxes[:1], "%.2f", ",")
        np.savetxt(path.with_suffix(".truth.txt"), boxes, "%.2f", ",")
    homographies = [(n, *scene.homography(n).flat) for n in range(1, scene.length)]
    np.savetxt(path.with_suffix(".homographies.txt"), homographies, "%.9g")
    return path


def write_dataset(
    folder: Path, clips: int = 4, width: int = 320, height: int = 240, length: int = 40
) -> list[Path]:
    """Save `clips` clips of each of SAMPLE_CLASSES, as slide/slide1.mp4 and so on."""
    return [
        write_clip(
            folder / motion / f"{motion}{number}.mp4",
            moving_scene(motion, width, height, length, seed=index * clips + number),
        )
        for index, motion in enumerate(SAMPLE_CLASSES)
        for number in range(1, clips + 1)
    ]


@click.command(help=__doc__.splitlines()[0])
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--size", default="320x240", show_default=True, metavar="WxH")
@click.option("--frames", default=40, show_default=True)
@click.option("--clips", default=4, show_default=True, help="Clips a class, if OUTPUT is a folder.")
@click.option(
    "--motion",
    "motions",
    type=click.Choice([*MOTIONS, "none"]),
    default=["circle"],
    multiple=True,
    help="For one clip. Several give one scene after another, each --frames long.",
)
@click.option("--objects", default=1, help="For one clip.")
@click.option("--seed", default=0, help="For one clip.")
def main(
    output: Path, size: str, frames: int, clips: int, motions: list[str], objects: int, seed: int
) -> None:
    width, height = map(int, size.split("x"))
    scenes = [
        Scene(width, height, frames, seed=own)
        if motion == "none"
        else moving_scene(motion, width, height, frames, objects=objects, seed=own)
        for own, motion in enumerate(motions, seed)
    ]
    if not output.suffix:
        write_dataset(output, clips, width, height, frames)
    elif len(scenes) == 1:
        write_clip(output, scenes[0])
    else:
        write_video(output, chain(*scenes))


if __name__ == "__main__":
    main()
