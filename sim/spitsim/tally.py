"""The metrics of a run, counted call by call in memory that does not grow."""

from collections import defaultdict
from dataclasses import dataclass

from spitguard.bandit.policy import Action
from spitguard.bandit.reward import Reward
from spitsim.calls import SimulatedCall
from spitsim.groups import Kind
from spitsim.oracle import best, worth

HEADINGS = {
    "regret": "regret, s",
    "spam_rang": "spam that rang",
    "people_tested": "people tested",
    "people_lost": "people lost",
    "wanted_robocalls_lost": "wanted robocalls lost",
}
"""The metrics that results lead with."""
_FIRST_CALLS = 30


@dataclass(slots=True)
class Counts:
    calls: int = 0
    tested: int = 0
    stopped: int = 0
    seconds_lost: float = 0.0


@dataclass(frozen=True)
class Metrics:
    """Shares run from 0 to 1, and are None where there was no such call."""

    calls: int
    regret: float
    """Seconds a call lost against the oracle, where only stopping spam pays."""
    tested: float
    spam_rang: float | None
    people_tested: float | None
    people_lost: float | None
    wanted_robocalls_lost: float | None
    campaign_tested_from: int | None
    """The first n at which half of the campaigns worth testing had their nth call tested."""
    groups: dict[str, Counts]


class Tally:
    def __init__(self, reward: Reward) -> None:
        self._reward = reward
        self._groups: defaultdict[tuple[str, Kind], Counts] = defaultdict(Counts)
        self._by_nth = [Counts() for _ in range(_FIRST_CALLS)]
        self.calls = 0
        self.seconds_lost = 0.0

    def add(self, call: SimulatedCall, action: Action | None) -> None:
        """Count a call that was given `action`, or with None the oracle's choice."""
        sender = call.sender
        values = worth(sender, self._reward, stopping_pays=bool(call.nth))
        ideal = best(values)
        action = action or ideal
        lost = values[ideal] - values[action]
        self.calls += 1
        self.seconds_lost += lost
        counts = self._groups[sender.group, sender.kind]
        counts.calls += 1
        counts.seconds_lost += lost
        if action is not Action.ALLOW:
            counts.tested += 1
            counts.stopped += not call.rings(action)
        if 0 < call.nth <= _FIRST_CALLS and ideal is not Action.ALLOW:
            self._by_nth[call.nth - 1].calls += 1
            self._by_nth[call.nth - 1].tested += action is not Action.ALLOW

    def metrics(self) -> Metrics:
        spam_stopped = self._share("stopped", Kind.ROBOT, Kind.TELEMARKETER)
        caught = (n for n, nth in enumerate(self._by_nth, 1) if nth.calls and 2 * nth.tested >= nth.calls)
        return Metrics(
            calls=self.calls,
            regret=self.seconds_lost / max(self.calls, 1),
            tested=self._share("tested", *Kind) or 0.0,
            spam_rang=None if spam_stopped is None else 1 - spam_stopped,
            people_tested=self._share("tested", Kind.PERSON),
            people_lost=self._share("stopped", Kind.PERSON),
            wanted_robocalls_lost=self._share("stopped", Kind.REMINDER),
            campaign_tested_from=next(caught, None),
            groups={label: counts for (label, _), counts in sorted(self._groups.items())},
        )

    def _share(self, count: str, *kinds: Kind) -> float | None:
        groups = [counts for (_, kind), counts in self._groups.items() if kind in kinds]
        return sum(getattr(g, count) for g in groups) / sum(g.calls for g in groups) if groups else None
