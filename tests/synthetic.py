"""Videos with known answers for tests, from the generator of the sample data."""

import cv2

from scripts.make_samples import Scene, moving_scene, texture, write_clip, write_video

__all__ = [
    "Scene",
    "grey_frames",
    "line",
    "moving_scene",
    "small_scene",
    "texture",
    "write_clip",
    "write_images",
    "write_video",
]


def line(box, velocity, hidden=()):
    """A path for `Scene`: from `box` at a steady (dx, dy) a frame, absent in `hidden` frames."""
    x, y, w, h = box
    return lambda n: None if n in hidden else (x + velocity[0] * n, y + velocity[1] * n, w, h)


def small_scene(length=20, seed=0):
    """About the least that gives trajectories and a box to track, for tests of whole commands."""
    return moving_scene("circle", 128, 96, length, camera=0.3, seed=seed)


def grey_frames(scene):
    return [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in scene]


def write_images(folder, frames, name="{:04}.png"):
    """Save frames as an image folder, numbered from 1."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        path = folder / name.format(number)
        path.write_bytes(cv2.imencode(path.suffix, frame)[1])
    return folder
