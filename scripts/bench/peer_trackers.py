"""Print the seconds that OpenCV's trackers spend in `update`.

It runs in an environment of its own, since OpenCV's contrib wheel clashes with the plain one:

    python peer_trackers.py FRAMES.npy X Y W H
"""

import sys
import time

import cv2
import numpy as np

if __name__ == "__main__":
    cv2.setNumThreads(1)
    frames = np.load(sys.argv[1])
    for kind in (cv2.TrackerKCF, cv2.TrackerCSRT):
        tracker = kind.create()
        tracker.init(frames[0], [round(float(value)) for value in sys.argv[2:]])
        began = time.perf_counter()
        for frame in frames[1:]:
            tracker.update(frame)
        print(time.perf_counter() - began)
