"""Finding people in one image with an object detector from Hugging Face (the `people` extra)."""

import importlib.util
import logging
from functools import cache

import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.tracking.box import Box, Result

PACKAGES = ("torch", "transformers", "PIL")
# DETR would enlarge every frame to 800 pixels, at three times the cost; it was trained from 480 up.
LEAST_SIDE = 480

log = logging.getLogger(__name__)


class Detector:
    """A model with a "person" class. Threads may share it."""

    def __init__(self, model: str) -> None:
        _check_installed()
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        log.info("Loading the person detector %s; the first run downloads it.", model)
        try:
            # Safetensors only: other weights are pickles, which can run code.
            self._model = transformers.AutoModelForObjectDetection.from_pretrained(
                model, use_safetensors=True, trust_remote_code=False
            )
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                model, trust_remote_code=False
            )
        except (OSError, ValueError, ImportError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise KcfError(
                f"Can't load the detector {model}: {cause}. Give --people-model an object"
                " detector's Hugging Face name or, with no network, its folder."
            ) from error
        names = self._model.config.id2label
        self._labels = {label for label, name in names.items() if name.lower() == "person"}
        if not self._labels:
            raise KcfError(f"{model} has no class called person; give one trained on COCO.")
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")

    def detect(self, image: np.ndarray, threshold: float) -> list[Result]:
        """Return the people in a BGR image, scored by the model's confidence."""
        import torch

        rgb = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        size = {name: value for name, value in dict(self._processor.size).items() if value}
        if "shortest_edge" in size:
            size["shortest_edge"] = min(size["shortest_edge"], max(LEAST_SIDE, min(rgb.shape[:2])))
        inputs = self._processor(
            images=rgb, size=size, return_tensors="pt", input_data_format="channels_last"
        )
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._model.device))
        (found,) = self._processor.post_process_object_detection(
            outputs, threshold=threshold, target_sizes=[image.shape[:2]]
        )
        columns = (found[name].tolist() for name in ("labels", "boxes", "scores"))
        return [
            Result(Box(left, top, right - left, bottom - top), confidence, "tracked")
            for label, (left, top, right, bottom), confidence in zip(*columns, strict=True)
            if label in self._labels
        ]


@cache
def load_detector(model: str) -> Detector:
    """Return a detector, loaded once in a process however many videos it serves."""
    return Detector(model)


def _check_installed() -> None:
    """Say how to install the extra, if it is missing."""
    if not all(map(importlib.util.find_spec, PACKAGES)):
        raise KcfError(
            'Detecting people needs the people extra: run pip install ".[people]" in a clone of'
            " kcf. Without it, track them with `kcf track` and give its CSV to -H."
        )
