"""The one core that the simulator, replay and the live service all drive. It does no I/O."""

import itertools
import logging
import math
import random
import time
from collections.abc import Hashable
from dataclasses import asdict, replace
from typing import Any

from spitguard.bandit.actions import CHEAPEST_TEST, DTMF_TESTS, TESTS
from spitguard.bandit.policy import Action, Choice, Context, Explanation, Outcome, Policy
from spitguard.screening import format_1
from spitguard.screening.campaigns import Campaigns
from spitguard.screening.decision import Decision, Lesson
from spitguard.screening.drift.agreement import AgreementDetector
from spitguard.screening.drift.divergence import DivergenceDetector
from spitguard.screening.drift.event import DriftEvent
from spitguard.screening.fields import CallReader, IncomingCall
from spitguard.screening.groups import Campaign
from spitguard.screening.history import History
from spitguard.screening.lists import ListAction
from spitguard.screening.marks import Marks
from spitguard.screening.observer import Observer
from spitguard.screening.pending import Pending
from spitguard.screening.policies import make_policy
from spitguard.screening.pseudonyms import pseudonymiser
from spitguard.screening.rules import Rules, Ruling, is_from_inside, may_be_from_inside
from spitguard.screening.settings import Settings
from spitguard.screening.sources import Sources
from spitguard.screening.triage.folder import Folder
from spitguard.screening.triage.sorter import Sorter
from spitguard.sip.message import Message, SipError, parse

log = logging.getLogger(__name__)

_DRIFT_EVENTS_KEPT = 100
_FAULT = Ruling("fault", Action.ALLOW, "screening failed, and a call that cannot be screened rings")
_FORMAT = 2


class Gatekeeper:
    """Decides on calls and learns from how they end. Times are seconds since the epoch; not thread-safe."""

    def __init__(self, settings: Settings | None = None, policy: Policy | None = None) -> None:
        self.settings = settings = settings or Settings()
        self.policy = make_policy(settings.policy, settings) if policy is None else policy
        chosen = tuple(test for test in TESTS if test in (settings.tests or ()))
        self._tests = {False: chosen or DTMF_TESTS, True: chosen or tuple(TESTS)}
        self._idle_policies: dict[str, Policy] = {}
        """Those that were in use before, kept for when they are again."""
        self.faults = 0
        """How often deciding or learning raised an exception."""
        self.observers: list[Observer] = []
        self.drift_events: list[DriftEvent] = []
        """The latest last."""
        self._divergence, self._agreement = DivergenceDetector(), AgreementDetector()
        self.pseudonymise = pseudonymiser(settings.fleet_key)
        self._reader = CallReader(settings.region, self.pseudonymise)
        self._sources = Sources(settings)
        self._rules = Rules(settings, self._reader, self.pseudonymise)
        self.lists = self._rules.lists
        self._history = History()
        self._campaigns = Campaigns()
        self.marks = Marks(self.pseudonymise)
        self._sorter = Sorter(self.marks)
        self._pending = Pending(settings.max_pending)
        self._serials = itertools.count(random.Random(settings.seed).getrandbits(31) | 1 << 31)

    def screen(
        self,
        invite: bytes | Message,
        source: str | None = None,
        now: float | None = None,
        any_test: bool = False,
    ) -> Decision:
        """Decide on an INVITE that came from the address `source`. Anything else is a ValueError.

        `any_test` says that the call could be given tests other than by DTMF.
        """
        message = _as_invite(invite)
        call = self._reader.from_invite(message, self._sources.describe(source))
        sender = call.source.trunk or call.source.address
        get = message.get
        return self._decide(
            call, (call.call_id, get("from"), get("to"), get("cseq"), call.shown, sender), now, any_test
        )

    def screen_record(
        self,
        caller: str | None,
        callee: str | None,
        name: str | None = None,
        call_id: str | None = None,
        now: float | None = None,
    ) -> Decision:
        """Decide on a call of which only the numbers, and perhaps the name, are known."""
        call = self._reader.from_record(caller, callee, name, call_id or "")
        return self._decide(call, (call_id, call.caller, call.callee) if call_id else None, now)

    def triage(
        self,
        decision_id: str,
        transcript: str | None,
        now: float | None = None,
        *,
        language: str | None = None,
        recording: str | None = None,
        caller: str | None = None,
        callee: str | None = None,
        context: Context | None = None,
    ) -> Folder:
        """Where a call's message belongs. "" is silence, and None is speech that was not transcribed.

        `recording` is an id that takes of the same audio share. For a decision that no longer awaits its
        report, as after a restart, give its `callee` and its `context` or `caller`: without them only the
        words count. Asking twice counts once.
        """
        now = _time(now)
        if transcript is None:
            return Folder.INBOX
        try:
            if awaited := self._pending.peek(decision_id):
                context, callee = awaited.context, awaited.callee
            else:
                call = self._reader.from_record(caller, callee, None, "")
                context, callee = context or call.context(None), call.callee
            message = self._sorter.sort(decision_id, transcript, context, callee, now, language, recording)
            if isinstance(awaited, Decision):
                awaited.campaign = self._campaigns.of_message(message) or awaited.campaign
            return message.folder
        except Exception:
            self._count_fault()
            return Folder.INBOX

    def report(self, decision_id: str, outcome: Outcome, now: float | None = None) -> bool:
        """Learn how a call ended. False, and nothing learned, if it is unknown or was reported before."""
        now = _time(now)
        if outcome.transcript is not None and self._pending.peek(decision_id):
            self.triage(decision_id, outcome.transcript, now)
        if (message := self._sorter.recall(decision_id)) or outcome.transcript is not None:
            outcome = replace(outcome, transcript=None, wanted=message.wanted if message else None)
        awaited = self._pending.take(decision_id)
        if awaited and awaited.by_learner:
            action = action_taken(awaited.action, outcome)
            lesson = Lesson(
                decision_id, now, awaited.context, action, outcome, None, 1.0, awaited.callee, awaited.at
            )
            self._take_in(lesson, awaited.choice)
        elif awaited and outcome.unwanted:
            context, callee = awaited.context, awaited.callee
            self._take_in(Lesson(decision_id, now, context, spam=True, callee=callee, began=awaited.at), None)
        return awaited is not None

    def expect(self, decision: Decision) -> None:
        """Await the report of a decision that another Gatekeeper made, as before a restart."""
        if not self._pending.peek(decision.id):
            self._pending.add(decision, None, None)

    def feedback(
        self,
        decision_id: str,
        context: Context,
        spam: bool | None,
        now: float | None = None,
        callee: str | None = None,
    ) -> None:
        """Mark a call, which may have ended long ago, in place of any mark on it. None takes that back.

        Triage heeds it most on the line that was called, which is known if the call left a message.
        """
        known = self._pending.peek(decision_id)
        line = known.callee if known else self._reader.line(callee)
        self._take_in(Lesson(decision_id, _time(now), tuple(context), spam=spam, callee=line), None)

    def note_outbound(
        self, caller: str | None, callee: str | None, now: float | None = None, presumed: bool = False
    ) -> None:
        """One of our lines dialled out at `now`, which may be past. Give `callee` as it was dialled.

        If the call is only `presumed` to be outgoing, the callee rings on that one line and no other.
        """
        now = _time(now)
        self._rules.note_outbound(caller, callee, now, presumed)
        for observer in self.observers:
            observer.dialled(caller, callee, now, presumed)

    def note_invite_sent(self, invite: bytes | Message, now: float | None = None) -> None:
        """One of our lines dialled out with this INVITE."""
        call = self._reader.from_invite(_as_invite(invite), self._sources.describe(None))
        self.note_outbound(call.shown, call.dialled, now)

    def note_invite_missed(self, invite: Message, source: str, now: float) -> None:
        """An INVITE that went by unscreened. It counts only if one of our lines dialled out with it."""
        call = self._reader.from_invite(invite, self._sources.describe(source))
        self._note_if_outbound(call, self._rules.judge(call, now), now)

    def trust(self, trunks: list[str]) -> None:
        """Take these networks for the trunks, in place of those that the settings name."""
        self._sources = Sources(self.settings.model_copy(update={"trunks": trunks}))

    def edit_list(self, entry: str, verdict: ListAction | None) -> None:
        """Put an entry, spelt as `lists.entry` gives it, on a list, or with None take it off."""
        self._rules.edit_list(entry, verdict)

    def learn(self, lesson: Lesson) -> None:
        """Take in a lesson from a journal or from another node. No observer will hear of it."""
        self._learn(lesson, None)

    def understudy(self) -> "Gatekeeper":
        """One with our policy and marks, for lessons that the rest of what we hold has had already."""
        other = Gatekeeper(self.settings, self.policy)
        other.marks = self.marks
        return other

    def recount(
        self, context: Context, caller: str | None, callee: str | None, at: float, history: bool = True
    ) -> None:
        """Count again a call that the learner decided, and that the state it was restored from lacks."""
        if history:
            self._history.see(caller, callee, at)
        self.policy.count(context, at)

    def forget(self, before: float, now: float | None = None, latest: float = math.inf) -> None:
        """Drop all that names a caller or a line, and was last seen before that time.

        What is dated after `latest`, by a clock that was ahead, is brought back to then, and so ages too.
        """
        for policy in self._policies.values():
            policy.forget(before, latest)
        self._history.forget(before, latest)
        self._campaigns.forget(before, latest)
        self._sorter.forget(before, latest)
        self.marks.forget(before, latest)
        self._rules.forget(before, _time(now), latest)
        self.drift_events = [event for event in self.drift_events if before <= event.at <= latest]

    def campaigns(self) -> list[Campaign]:
        return self._campaigns.spam()

    def dump(self) -> dict[str, Any]:
        """All that was learned, as JSON data. The lists and pending calls are not part of it.

        Another thread may call it while calls go on, and then gets some of what they teach meanwhile.
        """
        return {
            "format": _FORMAT,
            "marks": self.marks.dump(),
            "policies": {name: policy.dump() for name, policy in self._policies.items()},
            "history": self._history.dump(),
            "rules": self._rules.dump(),
            "campaigns": self._campaigns.dump(),
            "triage": self._sorter.dump(),
            "drift": list(map(asdict, self.drift_events)),
        }

    def restore(self, state: dict[str, Any]) -> bool:
        """Take up what `dump` gave, in any release. False if the policy in use should be taught again."""
        state = state if "format" in state else format_1.by_name(state)
        self._history.restore(state["history"])
        self._rules.restore(state["rules"])
        self._campaigns.restore(state["campaigns"])
        self._sorter.restore(state.get("triage", {}))
        self.drift_events = [DriftEvent(**event) for event in state["drift"]]
        restored = [name for name in state["policies"] if self._restore_policy(name, state)]
        self.marks.restore(state.get("marks", {}), restored)
        return self.settings.policy in restored

    @property
    def _policies(self) -> dict[str, Policy]:
        return self._idle_policies | {self.settings.policy: self.policy}

    def _restore_policy(self, name: str, state: dict[str, Any]) -> bool:
        in_use = name == self.settings.policy
        policy = self.policy if in_use else make_policy(name, self.settings)
        untouched = policy.dump()
        try:
            policy.restore(state["policies"][name])
        except (KeyError, TypeError, ValueError):  # it was saved by another model
            policy.restore(untouched)
            return False
        if not in_use:
            self._idle_policies[name] = policy
        return not state["policies"][name].get("outline")

    def _decide(
        self, call: IncomingCall, request: Hashable, now: float | None, any_test: bool = False
    ) -> Decision:
        now = _time(now)
        ruling = self._rules.judge(call, now)
        earlier = self._pending.repeated(request, now)
        if earlier and (earlier.rule == ruling.rule if ruling else earlier.by_learner):
            return earlier
        decision = Decision(
            f"{int(now * 1000):011x}{next(self._serials):x}",
            call.call_id,
            call.caller,
            call.callee,
            call.name,
            call.source.address,
            now,
            Action.ALLOW,
            (),
        )
        if ruling:
            decision.context, choice = call.context(None), None
            _settle(decision, ruling)
        else:
            choice = self._ask_policy(call, decision, self._tests[any_test])
        self._note_if_outbound(call, ruling, now)
        self._pending.add(decision, choice, request)
        for observer in self.observers:
            observer.decided(decision)
        return decision

    def _note_if_outbound(self, call: IncomingCall, ruling: Ruling | None, now: float) -> None:
        if ruling and is_from_inside(call, ruling):
            self.note_outbound(call.shown, call.dialled, now)
        elif may_be_from_inside(call):
            self.note_outbound(call.caller, call.dialled, now, presumed=True)

    def _ask_policy(self, call: IncomingCall, decision: Decision, tests: tuple[Action, ...]) -> Choice | None:
        try:
            now = decision.at
            decision.context = context = call.context(self._history.see(call.caller, call.callee, now))
            decision.evidence = choice = self.policy.decide_among(context, now, tests)
            decision.suspicion, decision.probability = choice.suspicion, choice.probability
            decision.action, decision.campaign = choice.action, self._campaigns.of(choice)
            if self.settings.drift != "off":
                if event := self._divergence.see(context, now):
                    self._drifted(event)
                if event := self._agreement.see(context, choice.suspicion, now):
                    self._drifted(event)
            if force := self.settings.force:
                _settle(decision, Ruling("forced", Action(force), f"{force} is forced"))
            elif mark := self.marks.latest(context):
                _settle(decision, Ruling("marked", tests[-1] if mark.spam else Action.ALLOW, mark.why))
            return choice
        except Exception:
            self._count_fault()
            decision.context = call.context(None)
            _settle(decision, _FAULT)
            return None

    def _drifted(self, event: DriftEvent) -> None:
        self.drift_events = [*self.drift_events, event][-_DRIFT_EVENTS_KEPT:]
        if self.settings.drift == "doubt":
            self.policy.doubt(event.by_place(), event.at)
        for observer in self.observers:
            observer.drifted(event)

    def _take_in(self, lesson: Lesson, choice: Choice | None) -> None:
        self._learn(lesson, choice)
        for observer in self.observers:
            observer.learned(lesson)

    def _learn(self, lesson: Lesson, choice: Choice | None) -> None:
        try:
            if lesson.outcome:
                if not choice and (choice := self.policy.recall(lesson.context, lesson.at)):
                    choice.remote = lesson.remote
                self.policy.learn(
                    lesson.context, lesson.action, lesson.outcome, lesson.at, choice, lesson.weight
                )
                if choice and (
                    campaign := self._campaigns.add(lesson, choice, self._sorter.recall(lesson.id))
                ):
                    for observer in self.observers:
                        observer.found(campaign)
        except Exception:
            self._count_fault()
        if lesson.outcome is None or lesson.outcome.unwanted:
            self._mark(lesson)

    def _mark(self, lesson: Lesson) -> None:
        script = None
        if not lesson.remote and (message := self._sorter.recall(lesson.id)):
            script, lesson = message.script, replace(lesson, callee=lesson.callee or message.line)
        try:
            self.marks.take_in(lesson, script, self._policies, self.settings.policy)
        except Exception:
            self._count_fault()

    def _count_fault(self) -> None:
        self.faults += 1
        if self.faults.bit_count() == 1:  # the 1st, 2nd, 4th and so on, lest the log flood
            log.exception("fault %d inside screening", self.faults)


def action_taken(decided: Action, outcome: Outcome) -> Action:
    """A call that took no test, whatever was decided, tells only what an allowed call does."""
    if outcome.passed is None:
        return Action.ALLOW
    return CHEAPEST_TEST if decided is Action.ALLOW else decided  # a test of the reporter's own accord


def _settle(decision: Decision, ruling: Ruling) -> None:
    decision.rule, decision.action, decision.probability = ruling.rule, ruling.action, 1.0
    decision.evidence = Explanation(note=ruling.why)


def _as_invite(invite: bytes | Message) -> Message:
    message = invite if isinstance(invite, Message) else parse(bytes(invite))
    if message.method != "INVITE":
        raise SipError(f"expected an INVITE, not {message.method or f'a {message.status} response'}"[:100])
    return message


def _time(now: float | None) -> float:
    if now is None:
        return time.time()
    if not math.isfinite(now):
        raise ValueError(f"now must be a finite number of seconds, not {now!r}")
    return now
