"""Object tracking, improved dense trajectories and Fisher vectors for video.

Each name is imported on first use, so that the command line starts without NumPy or numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kcfcli.api import track as track
    from kcfcli.api import trajectories as trajectories
    from kcfcli.core.errors import KcfError as KcfError
    from kcfcli.core.errors import OptionError as OptionError
    from kcfcli.core.tracking.tracker import Tracker as Tracker
    from kcfcli.estimators import ActionClassifier as ActionClassifier
    from kcfcli.estimators import FisherVectors as FisherVectors

_MODULES = {
    "ActionClassifier": "estimators",
    "FisherVectors": "estimators",
    "KcfError": "core.errors",
    "OptionError": "core.errors",
    "Tracker": "core.tracking.tracker",
    "track": "api",
    "trajectories": "api",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
