"""How a codebook's videos are extracted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kcfcli.core.errors import OptionError
from kcfcli.core.jobs.settings import Sampling
from kcfcli.core.trajectories.settings import TrajectorySettings

if TYPE_CHECKING:
    from kcfcli.core.formats.codebook import StoredCodebook


@dataclass(frozen=True)
class Recipe:
    trajectories: TrajectorySettings = field(default_factory=TrajectorySettings)
    sampling: Sampling = field(default_factory=Sampling)


def recipe_of(stored: StoredCodebook, asked: Mapping[str, object] | None = None) -> Recipe:
    """The codebook's own settings. Those in `asked`, by name, may repeat them but not differ."""
    own = Recipe(stored.codebook.settings, Sampling(stored.max_side, stored.fps))
    settings = vars(own.trajectories) | vars(own.sampling)
    for name, value in (asked or {}).items():
        if value != settings[name]:
            raise OptionError(
                f"{_conflict(name, value, settings[name])}."
                " Videos are extracted with their codebook's settings; drop the option."
            )
    return own


def _conflict(name: str, value: object, kept: object) -> str:
    option = name.replace("_", "-")
    if value is True:
        return f"--{option} is given and the codebook was made with --no-{option}"
    given = f"--no-{option} is given" if value is False else f"--{option} is {value}"
    made = "without it" if kept is None or kept is True else f"with {kept}"
    return f"{given} and the codebook was made {made}"
