"""The metrics of a run, counted call by call in memory that does not grow."""

from collections import defaultdict
from dataclasses import dataclass

from spitguard import Action, Folder
from spitsim.calls import SimulatedCall
from spitsim.groups import Kind
from spitsim.oracle import best, worth
from spitsim.scenario import Scenario

HEADINGS = {
    "regret": "regret, s",
    "spam_rang": "spam that rang",
    "people_tested": "people tested",
    "people_lost": "people lost",
    "wanted_robocalls_lost": "wanted robocalls lost",
}
"""The metrics that results lead with."""
LISTENING_HEADINGS = {
    "nuisance": "nuisance, s",
    "wanted_machines_rang": "wanted machines that rang",
    "wanted_filed_as_spam": "wanted messages in spam",
    "spam_in_inbox": "stopped spam in inbox",
    "spam_played": "played",
}
"""Those that follow where callers are listened to."""
FIRST_MONTH_HEADINGS = {
    "first_month_robots_rang": "first month: robots that rang",
    "first_month_people_tested": "people tested",
}
IN_SECONDS = ("regret", "nuisance")
"""The other headings are of shares."""
REGRET_IS = "Regret is the seconds a call lost against the oracle, which knows who each caller is."
NUISANCE_IS = "Nuisance is the seconds a call spent on spam that rings and on testing people."
RING_SECONDS = 89.0
"""The nuisance of spam that rings: the 100 s that stopping it is worth, less the 11 s that it talks."""
_FIRST_CALLS = 30
_FIRST_MONTH = 30 * 86_400
_SPAM, _WANTED = (Kind.ROBOT, Kind.TELEMARKETER), (Kind.PERSON, Kind.REMINDER)


@dataclass(slots=True)
class Counts:
    calls: int = 0
    tested: int = 0
    stopped: int = 0
    seconds_lost: float = 0.0
    nuisance: float = 0.0
    rang: int = 0
    """Put through, or played."""
    triaged: int = 0
    played: int = 0
    inbox: int = 0
    messages: int = 0
    """Those of the triaged who said anything."""
    messages_in_spam: int = 0
    lost: int = 0
    """Wanted calls that were stopped, and left no message or had it filed as spam."""
    early_calls: int = 0
    """In the first 30 days."""
    early_tested: int = 0
    early_rang: int = 0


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
    nuisance: float
    """Seconds a call: `RING_SECONDS` for spam that rings or is played, and the cost of testing people."""
    nuisance_without_agents: float
    """The same, with nothing charged for telemarketers."""
    wanted_lost: float | None
    wanted_machines_rang: float | None
    wanted_filed_as_spam: float | None
    """Of the messages that wanted callers left."""
    spam_in_inbox: float | None
    """Of the spam that was triaged, as is `spam_played`."""
    spam_played: float | None
    first_month_robots_rang: float | None
    first_month_people_tested: float | None
    groups: dict[str, Counts]


class Tally:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._month_ends: float | None = None
        self._groups: defaultdict[tuple[str, Kind], Counts] = defaultdict(Counts)
        self._by_nth = [Counts() for _ in range(_FIRST_CALLS)]
        self.calls = 0
        self.seconds_lost = 0.0

    def add(self, call: SimulatedCall, action: Action | None) -> None:
        """Count a call that was given `action`, or with None the oracle's choice."""
        sender = call.sender
        values = worth(sender, self._scenario)
        ideal = best(values, self._scenario)
        action = action or ideal
        lost = values[ideal] - values[action]
        self.calls += 1
        self.seconds_lost += lost
        counts = self._groups[sender.group, sender.kind]
        counts.calls += 1
        counts.seconds_lost += lost
        self._month_ends = self._month_ends or call.at + _FIRST_MONTH
        early = self._is_early(call)
        counts.early_calls += early
        if action is not Action.ALLOW:
            counts.tested += 1
            counts.early_tested += early
            counts.nuisance += self._scenario.reward.cost(action) * (call.kind is Kind.PERSON)
        if call.rings(action):
            self._ring(call, counts)
        else:
            counts.stopped += 1
            if call.passes(action) or not call.sender.script or action is Action.REJECT:
                self.file(call, None)
        if 0 < call.nth <= _FIRST_CALLS and ideal is not Action.ALLOW:
            self._by_nth[call.nth - 1].calls += 1
            self._by_nth[call.nth - 1].tested += action is not Action.ALLOW

    def file(self, call: SimulatedCall, folder: Folder | None) -> None:
        """Count where a stopped call went. `add` does so, with None, for one that is not listened to."""
        counts, scenario = self._groups[call.sender.group, call.kind], self._scenario
        if folder:
            counts.triaged += 1
            counts.inbox += folder is Folder.INBOX
            counts.played += folder is Folder.RING
            counts.messages += call.leaves_message
            counts.messages_in_spam += call.leaves_message and folder is Folder.SPAM
        charge = 0.0
        if not call.kind.spam and not (call.leaves_message and folder in (Folder.RING, Folder.INBOX)):
            counts.lost += 1
            charge = scenario.lost_cost
        elif folder is Folder.RING:
            self._ring(call, counts)
            values = worth(call.sender, scenario)
            charge = values[Action.REJECT] - values[Action.ALLOW]  # it was counted as stopped, and rang
        elif not call.kind.spam:
            charge = scenario.delayed_cost
        counts.seconds_lost += charge
        self.seconds_lost += charge

    def _ring(self, call: SimulatedCall, counts: Counts) -> None:
        counts.rang += 1
        counts.early_rang += self._is_early(call)
        counts.nuisance += RING_SECONDS * call.kind.spam

    def _is_early(self, call: SimulatedCall) -> bool:
        return call.at < (self._month_ends or 0.0)

    def metrics(self) -> Metrics:
        caught = (n for n, nth in enumerate(self._by_nth, 1) if nth.calls and 2 * nth.tested >= nth.calls)
        return Metrics(
            calls=self.calls,
            regret=self.seconds_lost / max(self.calls, 1),
            tested=self._share("tested", *Kind) or 0.0,
            spam_rang=self._share("rang", *_SPAM),
            people_tested=self._share("tested", Kind.PERSON),
            people_lost=self._share("lost", Kind.PERSON),
            wanted_robocalls_lost=self._share("lost", Kind.REMINDER),
            campaign_tested_from=next(caught, None),
            nuisance=self._sum("nuisance", *Kind) / max(self.calls, 1),
            nuisance_without_agents=self._sum("nuisance", Kind.PERSON, Kind.ROBOT) / max(self.calls, 1),
            wanted_lost=self._share("lost", *_WANTED),
            wanted_machines_rang=self._share("rang", Kind.REMINDER),
            wanted_filed_as_spam=self._share("messages_in_spam", *_WANTED, of="messages"),
            spam_in_inbox=self._share("inbox", *_SPAM, of="triaged"),
            spam_played=self._share("played", *_SPAM, of="triaged"),
            first_month_robots_rang=self._share("early_rang", Kind.ROBOT, of="early_calls"),
            first_month_people_tested=self._share("early_tested", Kind.PERSON, of="early_calls"),
            groups={label: counts for (label, _), counts in sorted(self._groups.items())},
        )

    def _sum(self, count: str, *kinds: Kind) -> float:
        return float(
            sum(getattr(counts, count) for (_, kind), counts in self._groups.items() if kind in kinds)
        )

    def _share(self, count: str, *kinds: Kind, of: str = "calls") -> float | None:
        return self._sum(count, *kinds) / whole if (whole := self._sum(of, *kinds)) else None
