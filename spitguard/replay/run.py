"""Puts past calls through a Gatekeeper, each outcome at its call's end."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from spitguard.bandit.actions import TESTS
from spitguard.bandit.policy import Action, Outcome
from spitguard.replay.past import PastCall
from spitguard.replay.timeline import Progress, Timeline
from spitguard.screening.decision import Decision
from spitguard.screening.fields import LABELS
from spitguard.screening.gatekeeper import Gatekeeper
from spitguard.sip.message import SipError

CAVEAT = (
    "Nobody in these files took a test, so it learned only from who answered and for how long. "
    "Live, each test would teach it much more. How many of these calls were spam "
    "cannot be told from the files."
)
_EXAMPLES = 50


@dataclass
class Findings:
    screened: int = 0
    would_test: int = 0
    would_reject: int = 0
    outgoing: int = 0
    """Calls that our lines dialled, or that stayed inside."""
    replayed_before: int = 0
    by_hour: Counter[int] = field(default_factory=Counter)
    tested_by_hour: Counter[int] = field(default_factory=Counter)
    grounds: Counter[str] = field(default_factory=Counter)
    tested_numbers: Counter[str] = field(default_factory=Counter)
    examples: list[Decision] = field(default_factory=list)
    """The latest calls that would have been tested."""

    def add(self, decision: Decision) -> None:
        self.screened += 1
        self.by_hour[hour := int(decision.at // 3600)] += 1
        self.would_reject += decision.action is Action.REJECT
        if decision.action in TESTS:
            self.would_test += 1
            self.tested_by_hour[hour] += 1
            self.tested_numbers[decision.caller or ""] += 1
            self.grounds[_ground(decision)] += 1
            self.examples = [*self.examples[1 - _EXAMPLES :], decision]

    def summary(self, timeline: Timeline) -> dict[str, Any]:
        counts = ("screened", "would_test", "would_reject", "outgoing", "replayed_before")
        return {
            "records": timeline.records,
            "skipped": timeline.account.skipped,
            "answered": timeline.answered,
            "talk_seconds": round(timeline.talk_seconds, 6),
            **{name: getattr(self, name) for name in counts},
            "problems": timeline.account.problems,
            "notes": [*timeline.account.notes, CAVEAT],
        }


def replay(
    timeline: Timeline,
    gate: Gatekeeper,
    findings: Findings,
    is_new: Callable[[int], bool],
    progress: Progress,
) -> Iterator[tuple[PastCall, Decision]]:
    """`is_new` is asked once of each call's digest."""
    ending: list[tuple[float, str, Outcome]] = []
    seen = []
    for number, (digest, call) in enumerate(timeline.in_order()):
        while ending and ending[0][0] <= call.start:
            end, decision_id, outcome = heapq.heappop(ending)
            gate.report(decision_id, outcome, end)
        if not is_new(digest):
            findings.replayed_before += 1
        elif call.direction != "in":
            findings.outgoing += 1
            if call.direction == "out":
                gate.note_outbound(call.caller, call.callee, call.start)
        elif decision := _screen(gate, call, timeline):
            outcome = Outcome(None, bool(call.answered), call.talk_seconds, call.ended_by, call.status == 607)
            heapq.heappush(ending, (call.end, decision.id, outcome))
            findings.add(decision)
            if decision.caller and not decision.rule:
                seen.append(
                    (
                        decision.caller,
                        decision.name,
                        int(call.start // 86_400),
                        decision.callee,
                        call.talk_seconds,
                    )
                )
            yield call, decision
        if number % 2000 == 0:
            timeline.note_screened(seen)
            seen.clear()
            progress(number, timeline.records)
    timeline.note_screened(seen)
    for end, decision_id, outcome in sorted(ending, key=lambda each: each[:2]):
        gate.report(decision_id, outcome, end)


def _screen(gate: Gatekeeper, call: PastCall, timeline: Timeline) -> Decision | None:
    if call.invite is None:
        return gate.screen_record(call.caller, call.callee, call.name, None, call.start)
    try:
        return gate.screen(call.invite, call.source, call.start)
    except SipError as error:
        timeline.account.skip(f"the INVITE from {call.source} at {call.start:.3f}", error)
        return None


def _ground(decision: Decision) -> str:
    explanation = decision.explain()
    shared = next((one.shared for one in explanation.evidence if one.weight > 0 and one.shared), ())
    if explanation.note or not shared:
        return explanation.note or "a first call of a kind that is often short"
    alike = "most headers" if len(shared) > 5 else ", ".join(LABELS[name] for name in shared)
    return f"like earlier suspicious calls in {alike}"
