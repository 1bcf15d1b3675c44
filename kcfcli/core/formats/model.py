"""Model files: all that it takes to go from a video to its class."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from kcfcli.core.encoding.classifier import Classifier
from kcfcli.core.encoding.settings import VectorSettings
from kcfcli.core.errors import KcfError
from kcfcli.core.formats.archive import open_archive, write_archive
from kcfcli.core.formats.codebook import StoredCodebook, pack_codebook, unpack_codebook

_OPTIONAL = ("temperature", "clip_frames", "clip_rate")


@dataclass(frozen=True)
class Model:
    """A codebook, a layout and an SVM.

    Attributes:
        temperature: What turns its scores into probabilities. Release 0.1.0 stored none.
        clip_frames: The median length of its training clips, if they told theirs.
        clip_rate: The frames a second of the clip of that length, if it has a clock.
    """

    stored: StoredCodebook
    layout: VectorSettings
    classifier: Classifier
    temperature: float | None = None
    clip_frames: int | None = None
    clip_rate: float | None = None

    def __post_init__(self) -> None:
        if self.classifier.weights.shape[1] != self.stored.codebook.vector_length(self.layout):
            raise ValueError("the classifier doesn't fit the codebook")
        for name in _OPTIONAL:
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"its {name} isn't above 0")

    def calibrated_temperature(self) -> float:
        if self.temperature is None:
            raise KcfError(
                "The model was made by release 0.1.0, which didn't calibrate probabilities; train"
                " it again, with the old model as --codebook to keep its scores."
            )
        return self.temperature


def write_model(stream: BinaryIO, model: Model) -> None:
    header, arrays = pack_codebook(model.stored)
    header["vector"] = {"descriptors": model.layout.descriptors, "pyramid": model.layout.pyramid}
    header["classes"] = model.classifier.classes
    header |= {name: getattr(model, name) for name in _OPTIONAL}
    svm = {"svm_weights": model.classifier.weights, "svm_biases": model.classifier.biases}
    write_archive(stream, "model", header, {**arrays, **svm})


def load_model(path: Path) -> Model:
    with open_archive(path, ("model",)) as (header, arrays):
        vector = header["vector"]
        return Model(
            unpack_codebook(header, arrays),
            VectorSettings(tuple(vector["descriptors"]), tuple(map(tuple, vector["pyramid"]))),
            Classifier(tuple(header["classes"]), arrays["svm_weights"], arrays["svm_biases"]),
            **{name: header.get(name) for name in _OPTIONAL},
        )
