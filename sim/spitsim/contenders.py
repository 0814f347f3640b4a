"""The policies that can be compared, by name."""

import importlib
import math
import runpy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from spitguard.bandit.cmabfas import Cmabfas
from spitguard.bandit.learner import BallLearner
from spitguard.bandit.policy import Action, Policy
from spitguard.bandit.reward import Reward
from spitguard.screening.fields import SCHEMA
from spitguard.screening.policies import DESIGN
from spitsim import vw
from spitsim.baselines import Always, Blocklist, OnePassEach

Factory = Callable[[Reward, int], Policy]

OURS, PEER = "spitguard", "vw"
DEFAULT = (OURS, PEER, "cmabfas", "test-once", "blocklist", "test-all", "allow-all")


@dataclass(frozen=True)
class Contender:
    tunings: dict[str, Factory]
    """With several, the best for each scenario is the one reported."""
    labelled: float = 0.0
    """The share of calls on which it is given a true label."""
    settings: dict[str, Any] = field(default_factory=dict)


def _ours(settings: dict[str, Any] | None = None, **changes: Any) -> Contender:
    design = replace(DESIGN, **changes)
    return Contender({"": lambda reward, _: BallLearner(SCHEMA, reward, design)}, 0.0, settings or {})


def _cmabfas(confidence: float, lipschitz: float, reward: Reward, _: int) -> Policy:
    return Cmabfas(SCHEMA, reward, confidence, lipschitz)


ABLATIONS = {
    "no-wide-balls": _ours(radii=()),
    "no-narrow-balls": _ours(views=DESIGN.views[4:5], radii=(0, 2, 3, 4, 6)),
    "no-pace": _ours(views=tuple(view._replace(rate=None) for view in DESIGN.views)),
    "no-habits": _ours(learns_outcomes=False),
    "no-optimism": _ours(optimism=0.0),
    "no-caution": _ours(caution=0.0),
    "no-probes": _ours(probe=math.inf),
    "no-record": _ours(caller_llr=0.0),
    "no-crowd-limit": _ours(crowd=1.0),
    "no-notices": _ours(caller_prior=lambda context: DESIGN.caller_prior(context)._replace(robocall=0.0)),
    "with-doubt": _ours({"drift": "doubt"}),
}
_KNOWN = ABLATIONS | {
    OURS: _ours(),
    PEER: Contender({str(tuning): partial(vw.VowpalWabbit, tuning=tuning) for tuning in vw.GRID}),
    "cmabfas": Contender(
        {f"c = {c}, λ = {size}": partial(_cmabfas, c, size) for c in (0.3, 0.6, 1.0) for size in (0.01, 0.25)}
    ),
    "test-once": Contender({"": lambda *_: OnePassEach()}),
    "blocklist": Contender({"": lambda *_: Blocklist()}, labelled=0.5),
    "test-all": Contender({"": lambda *_: Always(Action.PRESS_DIGIT)}),
    "allow-all": Contender({"": lambda *_: Always(Action.ALLOW)}),
}


def contender(name: str) -> Contender:
    """One of ours, or `MODULE:NAME` or `FILE.py:NAME` for something that takes (reward, seed)."""
    if name in _KNOWN:
        return _KNOWN[name]
    where, _, attribute = name.rpartition(":")
    if not where:
        raise ValueError(f"no policy is called {name!r}; give FILE.py:NAME or one of {', '.join(_KNOWN)}")
    try:
        names = runpy.run_path(where) if where.endswith(".py") else vars(importlib.import_module(where))
    except ImportError as error:
        raise ValueError(f"cannot load the policy {name}: {error}") from None
    if attribute not in names:
        raise ValueError(f"{where} defines no {attribute!r}")
    return Contender({"": names[attribute]})
