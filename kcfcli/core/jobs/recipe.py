"""How videos are extracted, which a codebook records and every use of it must follow."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.jobs.engine.fingerprint import changed_fields, recipe_digest
from kcfcli.core.jobs.settings import Detection, Sampling, Span
from kcfcli.core.trajectories.settings import EXACT_ONLY, TrajectorySettings

if TYPE_CHECKING:
    from kcfcli.core.formats.codebook import StoredCodebook


@dataclass(frozen=True)
class Recipe:
    trajectories: TrajectorySettings = field(default_factory=TrajectorySettings)
    sampling: Sampling = field(default_factory=Sampling)

    @classmethod
    def of(cls, stored: StoredCodebook) -> Recipe:
        return cls(stored.codebook.settings, Sampling(stored.max_side, stored.fps))

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> Recipe:
        sampling = Sampling(header["max_side"], header["fps"])
        return cls(TrajectorySettings(**header["trajectories"]), sampling)

    @property
    def flags(self) -> str:
        """The options that shape the rows and differ from their defaults, as they are typed.

        --split-shots only leaves a few rows out, so features serve with it or without it.
        """
        changed = changed_fields(self.trajectories) | changed_fields(self.sampling)
        words = [
            f"{flag} {changed[name]}".removesuffix(".0")
            for name, flag in (EXACT_ONLY | {"preset": "--preset"}).items()
            if name in changed
        ]
        return " ".join(words + ["--no-stabilize"] * ("stabilize" in changed))

    def agreeing_with(self, asked: Mapping[str, object]) -> Recipe:
        """A codebook's recipe. The settings in `asked`, by name, may repeat it but not differ."""
        settings = vars(self.trajectories) | vars(self.sampling)
        for name, value in asked.items():
            if value != settings[name]:
                raise OptionError(
                    f"{_conflict(name, value, settings[name])}."
                    " Videos are extracted with their codebook's settings; drop the option."
                )
        return self

    def digest(
        self, span: Span | None = None, detection: Detection | None = None, **others: object
    ) -> str:
        """The recipe of a fingerprint, for the rows that are extracted so."""
        algorithms = [self.trajectories.preset, *["detector"] * bool(detection)]
        return recipe_digest(algorithms, *vars(self).values(), span, detection, **others)


def read_header(path: Path) -> dict[str, Any]:
    """The header of a codebook or a model, read without NumPy so that planning stays quick."""
    with suppress(Exception), ZipFile(path) as archive:
        header = json.loads(archive.read("header.npy").partition(b"\n")[2].decode("utf-32-le"))
        if archive.testzip() is None and Recipe.from_header(header):
            return header
    from kcfcli.core.formats.codebook import load_codebook

    load_codebook(path)  # It knows what to say of a file that is missing, damaged or too new.
    raise KcfError(f"{path} has a header that kcf didn't write. Copy or make it again.")


def _conflict(name: str, value: object, kept: object) -> str:
    option = name.replace("_", "-")
    if isinstance(value, bool):
        given, other = (f"--{option}", f"--no-{option}")[:: 1 if value else -1]
        return f"{given} is given and the codebook was made with {other}"
    made = "without it" if kept is None else f"with {kept}"
    return f"--{option} is {value} and the codebook was made {made}"
