"""Codebook files. A model file holds a codebook too, and serves as one."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from kcfcli.core.encoding.codebook import Codebook, Vocabulary
from kcfcli.core.encoding.mixture import Mixture
from kcfcli.core.encoding.projection import Projection
from kcfcli.core.encoding.windows import WindowReduction
from kcfcli.core.formats.archive import Arrays, Header, open_archive, write_archive
from kcfcli.core.trajectories.settings import TrajectorySettings

_SINCE_VERSION_2 = ("preset", "split_shots")  # of the extraction options


@dataclass(frozen=True)
class StoredCodebook:
    """A codebook, with the size and rate that its videos were reduced to, and any window PCA."""

    codebook: Codebook
    max_side: int | None = None
    fps: float | None = None
    windows: WindowReduction | None = None

    def __post_init__(self) -> None:
        length = self.codebook.vector_length(self.codebook.layout())
        if self.windows and len(self.windows.projection.mean) != length:
            raise ValueError("the window PCA doesn't fit the codebook")


def write_codebook(stream: BinaryIO, stored: StoredCodebook) -> None:
    write_archive(stream, "codebook", *pack_codebook(stored))


def load_codebook(path: Path) -> StoredCodebook:
    with open_archive(path, ("codebook", "model")) as (header, arrays):
        return unpack_codebook(header, arrays)


def pack_codebook(stored: StoredCodebook) -> tuple[Header, Arrays]:
    arrays: dict[str, np.ndarray] = {}
    for name, vocabulary in stored.codebook.vocabularies.items():
        arrays |= _pack(f"{name}_pca", vocabulary.projection)
        arrays |= _pack(f"{name}_gmm", vocabulary.mixture)
        if vocabulary.parity is not None:
            arrays[f"{name}_parity"] = vocabulary.parity
    if stored.windows:
        arrays |= _pack("window_pca", stored.windows.projection)
    header: Header = {
        "trajectories": asdict(stored.codebook.settings),
        "max_side": stored.max_side,
        "fps": stored.fps,
        "descriptors": list(stored.codebook.vocabularies),
        "window": stored.windows.frames if stored.windows else None,
    }
    if _fits_version_1(stored.codebook):  # Its vectors' digests then stay as they were, too.
        for name in _SINCE_VERSION_2:
            del header["trajectories"][name]
    else:
        header["version"] = 2
        header["encoding"] = "augmented" if stored.codebook.is_augmented else "plain"
    return header, arrays


def unpack_codebook(header: Header, arrays: Arrays) -> StoredCodebook:
    is_augmented = header.get("encoding") == "augmented"
    vocabularies = {
        name: Vocabulary(
            _unpack(arrays, f"{name}_pca", Projection),
            _unpack(arrays, f"{name}_gmm", Mixture),
            np.asarray(arrays[f"{name}_parity"], np.float32) if is_augmented else None,
        )
        for name in header["descriptors"]
    }
    codebook = Codebook(TrajectorySettings(**header["trajectories"]), vocabularies)
    windows = None
    if header["window"] is not None:
        windows = WindowReduction(header["window"], _unpack(arrays, "window_pca", Projection))
    return StoredCodebook(codebook, header["max_side"], header["fps"], windows)


def _fits_version_1(codebook: Codebook) -> bool:
    return not codebook.is_augmented and all(
        getattr(codebook.settings, name) == getattr(TrajectorySettings, name)
        for name in _SINCE_VERSION_2
    )


def _pack(prefix: str, part: Projection | Mixture) -> dict[str, np.ndarray]:
    return {f"{prefix}_{field.name}": getattr(part, field.name) for field in fields(part)}


def _unpack(arrays: Arrays, prefix: str, kind: type[Projection | Mixture]) -> Any:
    return kind(*(np.asarray(arrays[f"{prefix}_{each.name}"], np.float32) for each in fields(kind)))
