"""How a codebook's videos are extracted."""

from __future__ import annotations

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


def recipe_of(stored: StoredCodebook, asked: Recipe | None = None) -> Recipe:
    """The codebook's own settings. Options in `asked` may repeat them, but not differ."""
    own = Recipe(stored.codebook.settings, Sampling(stored.max_side, stored.fps))
    for group, given in vars(asked or own).items():
        for name, value in vars(given).items():
            kept = getattr(getattr(own, group), name)
            if value not in (kept, getattr(type(given), name)):
                made = "without it" if kept is None or kept is True else f"with {kept}"
                raise OptionError(
                    f"{_as_given(name, value)} and the codebook was made {made}."
                    " Videos are extracted with their codebook's settings; drop the option."
                )
    return own


def _as_given(name: str, value: object) -> str:
    option = name.replace("_", "-")
    return f"--no-{option} is given" if value is False else f"--{option} is {value}"
