"""The SVM stage at UCF101's size, on generated vectors. It takes minutes, and 6 GB of disk."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from kcfcli.core.encoding import classifier
from kcfcli.core.encoding.settings import ClassifierSettings
from kcfcli.core.threads import usable_cores
from scripts.bench.measure import MEGABYTES_A_UNIT, print_table

CLIPS, CLASSES, LENGTH = 13_320, 101, 109_056


def report() -> None:
    """Train as `kcf classify train` does, on vectors that lean slightly to their class."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((CLASSES, LENGTH), np.float32)

    def draw(clip: int) -> np.ndarray:
        vector = random.standard_normal(LENGTH, np.float32) + 0.2 * centres[clip % CLASSES]
        return vector * (5**0.5 / np.linalg.norm(vector))

    labels, threads = [f"{clip % CLASSES:03}" for clip in range(CLIPS)], usable_cores()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        with (path := Path(folder, "vectors")).open("wb") as file:
            for clip in range(CLIPS):
                file.write(draw(clip).data)
        vectors = np.memmap(path, np.float32, "r", shape=(CLIPS, LENGTH))
        began = time.perf_counter()
        kernel = classifier.linear_kernels(vectors, 1, threads)
        duals = classifier.train(kernel, np.arange(CLIPS), labels, ClassifierSettings(), threads)
        trained = duals.classifier(vectors)
        seconds = time.perf_counter() - began
    right = sum(trained.scores(draw(clip)).argmax() == clip for clip in range(CLASSES))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MEGABYTES_A_UNIT
    print_table(
        f"{CLASSES} SVMs on {CLIPS:,} vectors of {LENGTH:,} values",
        ["Seconds", "MB, mapped vectors included", "New vectors right"],
        [[f"{seconds:.0f}", f"{peak:.0f}", f"{right} of {CLASSES}"]],
    )
