"""Draw docs/overlay.png: one frame of `kcf batch --render` on generated video."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from kcfcli.core.video.opening import open_video
from scripts.make_samples import Box, Scene, texture, write_video

PICTURE = Path(__file__).resolve().parent.parent / "docs" / "overlay.png"
FRAME = 30


class DimScene(Scene):
    """A dark grey background, against which the drawing stands out."""

    @cached_property
    def _background(self) -> np.ndarray:
        return texture(self.width, self.height)[..., [1, 1, 1]] // 4 + 16


def circling(x: float, phase: float) -> Callable[[int], Box]:
    def box(number: int) -> Box:
        angle = phase + number / 12
        return (x - 50 + 55 * np.cos(angle), 95 + 55 * np.sin(angle), 100, 100)

    return box


def main() -> None:
    paths = [circling(x, phase) for x, phase in [(130, 0.0), (360, 2.2), (590, 4.4)]]
    scene = DimScene(720, 280, 2 * FRAME, paths, camera=0.5)
    boxes = [f"--bbox={','.join(map(str, path(0) or ()))}" for path in scene.paths]
    with tempfile.TemporaryDirectory() as scratch:
        write_video(Path(scratch, "in/clip.mkv"), scene)
        command = [
            sys.executable,
            "-m",
            "kcfcli",
            "batch",
            "in",
            "-o",
            "out",
            "--render",
            "--inside",
            *boxes,
        ]
        subprocess.run(command, cwd=scratch, check=True)
        [picture] = open_video(Path(scratch, "out/in/clip.mkv.render.mp4")).pictures(FRAME, FRAME)
        image = picture.bgr // 8 * 8 + 4  # Fewer shades halve the file.
    cv2.imwrite(str(PICTURE), image, [cv2.IMWRITE_PNG_COMPRESSION, 9])


if __name__ == "__main__":
    main()
