"""A self-learning gatekeeper against VoIP spam."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spitguard.bandit.policy import Action, Outcome
    from spitguard.screening.decision import Decision
    from spitguard.screening.gatekeeper import Gatekeeper
    from spitguard.screening.settings import Settings
    from spitguard.screening.triage.folder import Folder

__version__ = "0.1.0"
__all__ = ["Action", "Decision", "Folder", "Gatekeeper", "Outcome", "Settings"]

_HOMES = {
    "Action": "bandit.policy",
    "Decision": "screening.decision",
    "Folder": "screening.triage.folder",
    "Gatekeeper": "screening.gatekeeper",
    "Outcome": "bandit.policy",
    "Settings": "screening.settings",
}


def __getattr__(name: str) -> Any:
    """Import public names on first use, so that `spitguard --help` loads none of them."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
