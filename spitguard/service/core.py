"""The one `screen` and the one `report` that every front end calls."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from spitguard.bandit.policy import Action, Outcome
from spitguard.screening.decision import Decision, Lesson
from spitguard.screening.drift.event import DriftEvent
from spitguard.screening.observer import Observer
from spitguard.screening.rules import Rejection, rejection
from spitguard.service.health import Health
from spitguard.service.speech.client import Speech
from spitguard.service.store_writer import StoreWriter
from spitguard.sip.message import Message, parse
from spitguard.store.log_writing import outcome_row

if TYPE_CHECKING:
    from spitguard.service.inbox.inbox import Inbox
    from spitguard.service.notify.notifier import Notifier

log = logging.getLogger(__name__)


class CallRecord(NamedTuple):
    """A call of which there is no INVITE."""

    caller: str | None
    callee: str | None
    name: str | None = None
    call_id: str | None = None


class Disposition(NamedTuple):
    """What a front end is to do with a call."""

    action: Action
    decision: Decision | None
    """None for a call that could not be screened, which rings."""
    rejection: Rejection | None = None
    error: Exception | None = None
    """Why it could not. A ValueError says what is wrong with the call."""


class Tester(Protocol):
    """The front end that takes calls for their tests, its own and other front ends'."""

    def why_no_test(self) -> str | None: ...

    def hand_off(self, decision: Decision) -> tuple[str, str, str]:
        """A token for the call, the URI to send it to, and the key that signs our tokens."""


class ScreeningService(Observer):
    """Shadow mode, limits, failing open, the log and the counts, whichever way a call came."""

    def __init__(
        self, store: StoreWriter, health: Health, shadow: bool = False, simulated: bool = False
    ) -> None:
        self.store, self.gate, self.health, self.simulated = store, store.gate, health, simulated
        self.started = time.time()
        self.decisions: Counter[Action] = Counter()
        self.tester: Tester | None = None
        self.speech: Speech | None = None
        """None if speech is turned off, or its extra is not installed."""
        self.notifier: Notifier | None = None
        self.inbox: Inbox | None = None
        """None if recording is turned off."""
        self.draining = False
        """Set by a stop signal: calls in progress may end, and no new one is taken."""
        self._shadow = shadow
        self.gate.observers.append(self)

    @property
    def hands_off(self) -> str | None:
        """Why every call rings, whatever is decided."""
        if self._shadow:
            return "the service is in shadow mode"
        return None if self.store.has_lists else "the lists and all that was learned could not be read"

    def screen(
        self,
        call: bytes | Message | CallRecord,
        source: str | None = None,
        why_no_test: Callable[[], str | None] | None = None,
        read: Callable[[bytes], Message] = parse,
    ) -> Disposition:
        """Never raises. A front end whose users run their own tests gives its own `why_no_test`."""
        try:
            if isinstance(call, CallRecord):
                decision = self.gate.screen_record(*call)
            else:
                decision = self.gate.screen(
                    read(call) if isinstance(call, bytes) else call, source, any_test=why_no_test is None
                )
        except Exception as error:
            if isinstance(error, ValueError):
                self.health.counts["sip_malformed"] += 1
            else:
                self.health.fault("screening")
            return Disposition(Action.ALLOW, None, None, error)
        if decision.action is Action.ALLOW or self.hands_off:
            return Disposition(Action.ALLOW, decision)
        if decision.action is Action.REJECT:
            self.store.batch.outcomes.append(outcome_row(decision.id, Outcome()))
            return Disposition(Action.REJECT, decision, rejection(self.gate.settings))
        if why := (why_no_test or self._why_no_test)():
            self.not_tested(decision, why)
            return Disposition(Action.ALLOW, decision)
        return Disposition(decision.action, decision)

    def report(self, decision_id: str, outcome: Outcome) -> bool:
        """False if the decision is not awaiting one. Its log entry is still completed, as after a restart."""
        self.store.batch.outcomes.append(outcome_row(decision_id, outcome))
        known = self.gate.report(decision_id, outcome)
        if outcome.unwanted:
            self.store.batch.refusals.append((decision_id, time.time(), known))
        if known and outcome.passed is not None:
            self.health.counts["tests_passed" if outcome.passed else "tests_failed"] += 1
        return known

    def log_failed_test(self, decision: Decision) -> None:
        """In place of `report`, for a caller whose message the Gatekeeper is yet to be told of."""
        self.store.batch.outcomes.append(outcome_row(decision.id, Outcome(passed=False)))
        self.health.counts["tests_failed"] += 1

    def not_tested(self, decision: Decision, why: str) -> None:
        """A call that was to be tested rings instead."""
        self.health.counts["not_tested"] += 1
        self.store.batch.not_tested.append((decision.id, why))

    def not_connected(self, decision: Decision, why: str) -> None:
        """A caller whom we had answered could not be put through."""
        log.warning("call %s: %s", decision.id, why)
        self.health.counts["not_connected"] += 1
        self.store.batch.not_connected.append((decision.id, why))

    def decided(self, decision: Decision) -> None:
        self.decisions[decision.action] += 1
        hands_off = self.hands_off
        note = hands_off if decision.action is not Action.ALLOW else None
        self.store.batch.decided.append((decision, note, bool(hands_off)))

    def learned(self, lesson: Lesson) -> None:
        self.store.journal("lesson", lesson)
        if lesson.outcome and lesson.outcome.wanted is not None:
            self.store.batch.wanted.append((lesson.id, lesson.outcome.wanted))

    def dialled(self, caller: str | None, callee: str | None, now: float, presumed: bool) -> None:
        self.store.journal("outbound", (caller, callee, now, presumed))

    def drifted(self, event: DriftEvent) -> None:
        log.warning("drift: %s", event.summary)

    def _why_no_test(self) -> str | None:
        return self.tester.why_no_test() if self.tester else "sip.listen is not set"
