"""Model files: all that it takes to go from a video to its class."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from kcfcli.core.encoding.classifier import Classifier
from kcfcli.core.encoding.settings import VectorSettings
from kcfcli.core.formats.archive import open_archive, write_archive
from kcfcli.core.formats.codebook import StoredCodebook, pack_codebook, unpack_codebook


@dataclass(frozen=True)
class Model:
    stored: StoredCodebook
    layout: VectorSettings
    classifier: Classifier

    def __post_init__(self) -> None:
        if self.classifier.weights.shape[1] != self.stored.codebook.vector_length(self.layout):
            raise ValueError("the classifier doesn't fit the codebook")


def write_model(stream: BinaryIO, model: Model) -> None:
    header, arrays = pack_codebook(model.stored)
    header["vector"] = {"descriptors": model.layout.descriptors, "pyramid": model.layout.pyramid}
    header["classes"] = model.classifier.classes
    svm = {"svm_weights": model.classifier.weights, "svm_biases": model.classifier.biases}
    write_archive(stream, "model", header, {**arrays, **svm})


def load_model(path: Path) -> Model:
    with open_archive(path, ("model",)) as (header, arrays):
        vector = header["vector"]
        return Model(
            unpack_codebook(header, arrays),
            VectorSettings(tuple(vector["descriptors"]), tuple(map(tuple, vector["pyramid"]))),
            Classifier(tuple(header["classes"]), arrays["svm_weights"], arrays["svm_biases"]),
        )
