"""What the Gatekeeper decides about a call, and what it learns from one."""

from dataclasses import dataclass
from typing import Any

from spitguard.bandit.policy import Action, Choice, Context, Evidence, Explanation, Outcome
from spitguard.screening.fields import LABELS

_DONE = {
    Action.ALLOW: "Allowed",
    Action.PRESS_DIGIT: "Asked to press a digit",
    Action.ENTER_CODE: "Asked to enter a code",
    Action.REJECT: "Rejected",
}
_FIELDS_NAMED = 3


@dataclass(slots=True)
class Decision:
    id: str
    """What `report` takes. The same for a retransmitted or forked INVITE."""
    call_id: str
    caller: str | None
    """E.164 if it is a phone number, or else the user part as sent. None if withheld."""
    callee: str | None
    name: str | None
    source: str | None
    at: float
    action: Action
    context: Context
    rule: str | None = None
    """The rule that settled it, or None when the learner did."""
    why: str | None = None
    """The rule's own words."""
    choice: Choice | None = None
    """The learner's answer, when it was asked."""
    campaign: str | None = None
    """The id of the spam campaign that the call seems part of."""

    @property
    def suspicion(self) -> float:
        return self.choice.suspicion if self.choice else 0.0

    @property
    def reason(self) -> str:
        """One sentence for an operator."""
        return reason(self.action, self.explain())

    def explain(self) -> Explanation:
        """The balls behind the decision and each action's expected reward, as they stood at the time."""
        return self.choice.explain() if self.choice and not self.why else Explanation(note=self.why)


def reason(action: Action, explanation: Explanation) -> str:
    if explanation.note:
        return f"{_DONE[action]} because {explanation.note}."
    towards_test = action is not Action.ALLOW
    for evidence in explanation.evidence:
        if evidence.calls and evidence.shared and (evidence.weight > 0) == towards_test:
            return f"{_DONE[action]}: {describe(evidence)}."
    if towards_test:
        return f"{_DONE[action]} because a test is expected to pay for calls like it."
    return f"{_DONE[action]} because too little speaks against calls like it."


def describe(evidence: Evidence) -> str:
    """Such as "same network, user agent and codecs as 41 calls, of which 39 failed a test"."""
    named = [LABELS.get(name, name) for name in evidence.shared]
    if len(named) > _FIELDS_NAMED + 1:
        named.sort(key=lambda label: label not in _TELLING)
        named[_FIELDS_NAMED:] = [f"{len(named) - _FIELDS_NAMED} more fields"]
    fields = " and ".join(filter(None, (", ".join(named[:-1]), *named[-1:])))
    calls = f"{evidence.calls:,} call{'s' * (evidence.calls != 1)}"
    start = f"same {fields} as {calls}" if fields else f"one of {calls}"
    if evidence.failed:
        return f"{start}, of which {evidence.failed:,} failed a test"
    if evidence.weight <= 0:
        return f"{start}, of which none failed a test"
    if 2 * evidence.short >= evidence.calls:
        return f"{start}, of which {evidence.short:,} {'was' if evidence.short == 1 else 'were'} short"
    return f"{start}, in a pattern like that of spam"


_TELLING = ("number", "origination id", "network", "user agent", "codecs")


@dataclass(slots=True)
class Lesson:
    """One thing learned about a call: how it ended, or a person's verdict on it. Never changed once made."""

    id: str
    """The decision's."""
    at: float
    context: Context
    action: Action = Action.ALLOW
    """What was really done."""
    outcome: Outcome | None = None
    spam: bool | None = None
    weight: float = 1.0
    callee: str | None = None
    began: float | None = None

    def to_json(self) -> dict[str, Any]:
        outcome = self.outcome and {name: getattr(self.outcome, name) for name in Outcome.__slots__}
        return {name: getattr(self, name) for name in self.__slots__} | {"outcome": outcome}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Lesson":
        """The reverse of `to_json`, for data that is trusted."""
        outcome = data["outcome"] and Outcome(**data["outcome"])
        typed: dict[str, Any] = {
            "context": tuple(data["context"]),
            "action": Action(data["action"]),
            "outcome": outcome,
        }
        return cls(**data | typed)
