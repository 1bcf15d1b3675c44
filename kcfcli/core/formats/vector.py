"""Vector files: a flat .npy array, and after it a line that tells what made it.

NumPy reads no further than the array, so to other programs this is a plain .npy file.
"""

import hashlib
import json
import os
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from kcfcli.core.encoding.settings import VectorSettings
from kcfcli.core.formats.codebook import StoredCodebook, pack_codebook
from kcfcli.core.formats.npy import write_npy

_LINE = "\nkcf codebook {} layout {}\n"
_DIGITS = 16
_LINE_BYTES = len(_LINE.format("", "")) + 2 * _DIGITS
_PATTERN = re.compile(_LINE.format("([0-9a-f]+)", "([0-9a-f]+)"))


class Origin(NamedTuple):
    """Digests of a vector's codebook, and of its descriptors and pyramid."""

    codebook: str
    layout: str


def origin_of(stored: StoredCodebook, layout: VectorSettings) -> Origin:
    # The window PCA has no part in a clip's vector, and a model doesn't keep it.
    header, arrays = pack_codebook(replace(stored, windows=None))
    values = (arrays[name].astype("<f4").tobytes() for name in sorted(arrays))
    return Origin(_digest(header, b"".join(values)), _digest(asdict(layout)))


def write_vector(stream: BinaryIO, vector: np.ndarray, origin: Origin) -> None:
    write_npy(stream, vector)
    stream.write(_LINE.format(*origin).encode())


def read_origin(path: Path) -> Origin | None:
    """What made a vector, or None for another program's."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LINE_BYTES, 0))
        line = _PATTERN.fullmatch(file.read(_LINE_BYTES).decode("latin-1"))
    return Origin(*line.groups()) if line else None


def _digest(settings: object, values: bytes = b"") -> str:
    text = json.dumps(settings, sort_keys=True)
    return hashlib.sha256(text.encode() + values).hexdigest()[:_DIGITS]
