"""The learners that the settings can name, and what the default one is told about the fields."""

from spitguard.bandit.balls import View
from spitguard.bandit.cmabfas import Cmabfas
from spitguard.bandit.design import CallerPrior, Design
from spitguard.bandit.learner import BallLearner
from spitguard.bandit.policy import Context, Policy
from spitguard.bandit.reward import Reward
from spitguard.screening import history
from spitguard.screening.fields import SCHEMA

_NAME, _ATTESTATION, _HISTORY = map(SCHEMA.names.index, ("name", "attestation", "history"))
_ROBOCALL = {
    "A": {history.FIRST: 0.05, history.REPEAT: 0.9}
    | dict.fromkeys((history.REDIAL, history.SAME, history.OTHER), 0.6),
    "B": {history.OTHER: 0.2, history.SAME: 0.4, history.REPEAT: 0.8},
    "": {history.REPEAT: 0.5},
    "unnamed": {},
}
"""The chance that a wanted call is a recording, for a named caller, by attestation and history.

A call record does not say, and counts as B. Much of the world signs no call.
"""
_POWERS = {history.SAME: 0.3, history.REPEAT: 0.3, history.RAPID: 0.7}
_CALLER_PRIORS = {
    kind: {
        level: CallerPrior(number, _POWERS.get(kind or "", 1.0), chances.get(kind or "", 0.0))
        for level, chances in _ROBOCALL.items()
    }
    for number, kind in enumerate((*history.KINDS, None))
}


def _caller_prior(context: Context) -> CallerPrior:
    by_level = _CALLER_PRIORS.get(context[_HISTORY]) or _CALLER_PRIORS[None]
    if not context[_NAME]:
        return by_level["unnamed"]
    attestation = context[_ATTESTATION]
    return by_level.get("B" if attestation is None else attestation[:1]) or by_level["unnamed"]


def _places(*names: str) -> tuple[int, ...]:
    return tuple(map(SCHEMA.names.index, names))


DESIGN = Design(
    views=(
        View(_places("number", "prefix"), 3.0),
        View(_places("prefix"), 2.5, "burst", 0.6),
        View(_places("name", "attestation", "signer"), 9.0, "burst", 0.3),
        View(_places("origination", "signer"), 14.0, "burst", 0.6),
        View(_places("locality", "attestation", "history"), 1.5),
        View(_places("locality", "attestation", "history", "signer", "network"), 2.0, "rate", 0.5),
        View(_places("network", "domain", "user_agent", "codecs"), 20.0, "burst", 0.3),
    ),
    caller_prior=_caller_prior,
    histories=(*history.KINDS, "unknown"),
)


def make_policy(name: str, reward: Reward) -> Policy:
    return Cmabfas(SCHEMA, reward) if name == "cmabfas" else BallLearner(SCHEMA, reward, DESIGN)
