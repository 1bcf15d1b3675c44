"""A stand-in for a camera, with the methods of `cv2.VideoCapture` that we use."""

import time

from tests.synthetic import Scene, line

BOX = (40, 30, 40, 36)
INSTALL = "import cv2, tests.camera; cv2.VideoCapture = tests.camera.StandIn"


class StandIn:
    """Shows a still scene at a steady pace, with a serial number in each frame's first pixel."""

    PERIOD = 0.01

    def __init__(self, index=0, frames=float("inf")):
        self._image, self._frames = Scene(160, 120, 1, [line(BOX, (0, 0))]).frame(0), frames
        self.given, self.is_released = 0, False

    @staticmethod
    def serial(image):
        return int.from_bytes(image[0, 0].tobytes())

    def read(self):
        time.sleep(self.PERIOD)
        if self.given >= self._frames:
            return False, None
        image = self._image.copy()
        image[0, 0] = list((self.given + 1).to_bytes(3))
        self.given += 1
        return True, image

    def get(self, name):
        return 1 / self.PERIOD

    def release(self):
        self.is_released = True
