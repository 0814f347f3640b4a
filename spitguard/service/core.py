"""The one place where the service's front ends screen calls and report on them."""

import time
from collections import Counter

from spitguard.bandit.policy import Action, Outcome
from spitguard.screening.decision import Decision
from spitguard.service.store_writer import StoreWriter
from spitguard.store.log_writing import outcome_row


class ScreeningService:
    """Logs and counts all that the Gatekeeper decides and learns, whoever asked it."""

    def __init__(self, store: StoreWriter, shadow: bool = False) -> None:
        self.store, self.gate = store, store.gate
        self.started = time.time()
        self.decisions: Counter[Action] = Counter()
        self.counts: Counter[str] = Counter()
        self.hands_off: str | None = None
        """Why every call rings, whatever is decided."""
        if shadow:
            self.hands_off = "the service is in shadow mode"
        elif store.node is None:
            self.hands_off = "the lists and all that was learned could not be read"
        self.gate.on_decision.append(self._log)
        self.gate.on_lesson.append(lambda lesson: store.journal("lesson", lesson))
        self.gate.on_outbound.append(lambda *call: store.journal("outbound", call))

    def action_for(self, decision: Decision) -> Action:
        """What is really to be done with the call."""
        return Action.ALLOW if self.hands_off else decision.action

    def not_tested(self, decision: Decision, why: str) -> None:
        """A call that was to be tested rings instead."""
        self.counts["not_tested"] += 1
        self.store.batch.notes.append((decision.id, why))

    def not_connected(self, decision: Decision, why: str) -> None:
        """A caller whom we had answered could not be put through."""
        self.counts["not_connected"] += 1
        self.store.batch.notes.append((decision.id, why))

    def report(self, decision_id: str, outcome: Outcome, now: float | None = None) -> bool:
        """False if the decision is not awaiting one. Its log entry is still completed, as after a restart."""
        self.store.batch.outcomes.append(outcome_row(decision_id, outcome))
        known = self.gate.report(decision_id, outcome, now)
        if known and outcome.passed is not None:
            self.counts["tests_passed" if outcome.passed else "tests_failed"] += 1
        return known

    def _log(self, decision: Decision) -> None:
        self.decisions[decision.action] += 1
        note = self.hands_off if decision.action is not Action.ALLOW else None
        self.store.batch.decided.append((decision, note))
