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
                raise OptionError(
                    f"--{name.replace('_', '-')} is {value} and the codebook was made with {kept}."
                    " Videos are extracted with their codebook's settings; drop the option."
                )
    return own
