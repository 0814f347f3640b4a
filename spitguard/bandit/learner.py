"""The default policy: balls whose Gaussian offsets add up to the chance that a call is spam.

docs/learner.md gives the model and its reasons.
"""

import sys
from collections.abc import Mapping, Sequence
from math import copysign, erfc, exp, log, sqrt
from operator import attrgetter
from typing import Any

from spitguard.bandit.actions import DTMF_TESTS, TESTS
from spitguard.bandit.balls import Cover
from spitguard.bandit.choice import BallChoice
from spitguard.bandit.design import Design
from spitguard.bandit.dtmf import (
    DENSITY,
    HALF_ROOT,
    UNSURPRISING,
    dtmf_score,
    fade_dtmf,
    pass_chance,
    update_dtmf,
)
from spitguard.bandit.outcome_model import OutcomeModel
from spitguard.bandit.policy import (
    Action,
    BallView,
    Choice,
    Context,
    Outcome,
    Policy,
    Schema,
    busiest,
)
from spitguard.bandit.reward import Reward

_ALLOW = Action.ALLOW
_ROBOCALL_LOSS = 1.0
"""What a lost robocall costs beyond its talk time, as a share of `Reward.stopped`."""
_ROBOCALLS_FAIL, _LIKELY_ROBOCALL = 0.7, 0.1
_BALL_DRIFT, _RATE_DRIFT, _MOST_VARIANCE = 0.001, 0.01, 1.5
_SURE, _PROVEN = 0.75, 3
_PROBES_A_CALL, _MOST_PROBES = 1 / 800, 3.0
_LABEL_RATIO, _LABEL_SCORE = 20.0, 3.5
_MOST_CALLER_LLR, _LEAST_TALK_LLR = 4.0, -1.0
_FOUNDING_CALLS = 8
"""How many calls must have gone as people's do, before a new sender is news."""
_SAVED = ("failures", "probes", "peak", "founding")
_PEAK_FADE, _NEAR_PEAK = 0.97, 0.7


_talk_llr = attrgetter("talk_llr")
_summary = attrgetter("mean", "calls", "failed", "short")


class BallLearner(Policy):
    def __init__(
        self, schema: Schema, reward: Reward, design: Design, tests: Sequence[Action] = tuple(TESTS)
    ) -> None:
        """The first of `tests` is the cheapest."""
        self._names, self._design = schema.names, design
        self._stopped, self._costs = reward.stopped, {test: reward.cost(test) for test in tests}
        self._cover = Cover(schema, design.views, design.histories)
        self._outcomes = OutcomeModel(reward.stopped, tests)
        self._base = design.prior_score * sqrt(1 + sum(view.variance for view in design.views))
        self._failures = 0.0
        """Failed tests, less what people's own failures would account for."""
        self._probes, self._peak = 2.0, 0.0
        self._founding = _FOUNDING_CALLS
        self._lead = design.views[0].places[0]

    def decide(self, context: Context, now: float) -> Choice:
        return self.decide_among(context, now, DTMF_TESTS)

    def decide_among(self, context: Context, now: float, tests: Sequence[Action]) -> Choice:
        choice = self._assess(context, now, tests)
        if choice.action is _ALLOW:
            if choice.caller_prior.robocall < _LIKELY_ROBOCALL and self._probing(choice):
                choice.action = tests[0]
            else:
                self._cover.rang.append(context)
        return choice

    def recall(self, context: Context, now: float) -> BallChoice:
        return self._assess(context, None, ())

    def count(self, context: Context, now: float) -> None:
        self._cover.visit(context, 0, now)

    def forget(self, before: float) -> None:
        self._cover.forget(before)

    def _assess(self, context: Context, at: float | None, tests: Sequence[Action]) -> BallChoice:
        """The action that is expected to pay best. The call is counted if it has a time."""
        design, outcomes, stopped = self._design, self._outcomes, self._stopped
        caller_prior = design.caller_prior(context)
        balls, rates, bursting = self._cover.visit(context, caller_prior.history, at)
        unproven = 0.7 / (0.7 + self._failures)
        bonus = 0.0 if caller_prior.history else design.burst * len(bursting) * (1 - unproven)
        mean, variance = self._base + bonus, 1.0
        for ball in (offsets := balls + rates):
            mean += ball.mean
            variance += ball.variance
        score = mean / sqrt(variance) - design.caution * unproven
        own = balls[0] if context[self._lead] else None
        if own and (own.caller_llr < 0 or own.failed or own.failed_elsewhere):
            score += design.caller_llr * own.caller_llr
        spam = 0.5 * erfc(-score * HALF_ROOT)

        # What each test gains over letting the call ring. Stopping a wanted caller earns nothing.
        robocall, saved = caller_prior.robocall, spam * (stopped - outcomes.spam_talk)
        people_talk = (1 - spam) * (1 - robocall) * outcomes.people_talk
        robocall_loss = (1 - spam) * robocall * (outcomes.spam_talk + _ROBOCALL_LOSS * stopped)
        dtmf, dtmf_spread = dtmf_score(offsets) if spam > 0.1 else (0.0, 1.0)
        hope = design.optimism * (1 - 1 / dtmf_spread) * spam * spam
        passes = pass_chance(dtmf - hope)
        ring = people_talk + (spam + (1 - spam) * robocall) * outcomes.spam_talk
        rewards, action = {_ALLOW: ring}, _ALLOW
        for test in tests:
            gain = (
                saved * (1 - outcomes.spam_passes.get(test, passes))
                - people_talk * outcomes.people_fail[test]
            )
            rewards[test] = ring + gain - robocall_loss - self._costs[test]
            if rewards[test] > rewards[action]:
                action = test
        then = list(map(_summary, balls))
        return BallChoice(
            action,
            spam,
            own,
            balls,
            rates,
            bursting,
            bonus,
            caller_prior,
            context,
            self._names,
            rewards,
            then,
            at is None,
        )

    def learn(
        self,
        context: Context,
        action: Action,
        outcome: Outcome,
        now: float,
        choice: Choice | None = None,
        weight: float = 1.0,
    ) -> None:
        choice = choice if isinstance(choice, BallChoice) else self.recall(context, now)
        outcomes, robocall = self._outcomes, choice.caller_prior.robocall
        if_spam = if_robocall = if_person = 1.0
        place, test = -1, None
        if outcome.passed is not False:
            if_spam, if_robocall, place = outcomes.weigh(outcome)
            power = choice.caller_prior.power
            if 0 <= place < outcomes.shortest_usual and not choice.remote:
                for ball in choice.balls:
                    ball.short += 1
            if self._failures < _PROVEN:
                talk_llr = log(if_spam) * sqrt(power)
                for ball in choice.balls:
                    ball.talk_llr = (
                        min(ball.talk_llr, 0.0)
                        if outcome.passed
                        else max(ball.talk_llr + talk_llr, _LEAST_TALK_LLR)
                    )
            if power != 1:
                if if_spam < 1:
                    power = sqrt(power)
                elif power < 0.5 and choice.own and choice.own.caller_llr == _MOST_CALLER_LLR:
                    power = 0.0  # a repeat caller is known to be brief, and only a test can tell more
                if_spam, if_robocall = if_spam**power, if_robocall**power
        dtmf = None
        if action in self._costs and outcome.passed is not None:
            test, robocall = action, robocall * _ROBOCALLS_FAIL
            if test in outcomes.spam_passes:
                passes = outcomes.spam_passes[test]
            else:
                dtmf = dtmf_score(choice.balls + choice.rates)
                passes = pass_chance(dtmf[0])
            if outcome.passed:
                if_spam, if_robocall, if_person = if_spam * passes, 0.0, 1 - outcomes.people_fail[test]
                self._failures = max(0.0, self._failures - 0.2 * weight)
            else:
                if_spam, if_person = 1 - passes, outcomes.people_fail[test]
                self._failures = min(self._failures + weight, 100.0)
                self._probes = min(self._probes + weight, _MOST_PROBES)
                for ball in choice.balls:
                    ball.failed += not choice.remote
                    ball.failed_elsewhere += choice.remote
                if not dtmf:
                    fade_dtmf(choice.balls + choice.rates)
        ratio = if_spam / (robocall * if_robocall + (1 - robocall) * if_person)
        spam = self._update(choice, ratio**weight, now)
        if self._founding:
            self._founding -= ratio < 0.5
            self._cover.founded = self._cover.clock
        if dtmf:
            update_dtmf(choice.balls + choice.rates, *dtmf, bool(outcome.passed), spam * weight)
        if self._design.learns_outcomes:
            sure = spam > _SURE and self._failures > _PROVEN
            outcomes.note(outcome, test, place, (1 - spam) * weight, spam * weight * sure)
        if outcome.passed is False and (outcome.wanted or 0) > 0.9:
            self._condemn_or_clear(choice, False, weight, now)

    def teach(self, context: Context, spam: bool, now: float, weight: float = 1.0) -> None:
        self._condemn_or_clear(self.recall(context, now), spam, weight, now)

    def doubt(self, values: Mapping[int, frozenset[str]], now: float) -> None:
        for ball in self._cover.resting_on(values):
            ball.variance = max(ball.variance, ball.prior)

    def balls(self, most: int = sys.maxsize) -> list[BallView]:
        numbered = {ball: number for number, ball in enumerate(busiest(self._cover, most))}
        views = []
        for ball, number in numbered.items():
            centre, parent = dict(zip(ball.places, ball.centre, strict=True)), self._cover.parent(ball)
            alone = 0.5 * erfc(-ball.mean / sqrt(1 + ball.prior) * HALF_ROOT)
            whole = tuple(map(centre.get, range(len(self._names))))
            views.append(
                BallView(
                    number,
                    numbered.get(parent) if parent else None,
                    whole,
                    ball.radius,
                    ball.calls,
                    ball.failed,
                    alone,
                )
            )
        return views

    @property
    def size(self) -> int:
        return len(self._cover)

    def dump(self) -> dict[str, Any]:
        parts = {"cover": self._cover.dump(), "outcomes": self._outcomes.dump()}
        return parts | {name: getattr(self, f"_{name}") for name in _SAVED}

    def restore(self, state: dict[str, Any]) -> None:
        self._cover.restore(state["cover"])
        self._outcomes.restore(state["outcomes"])
        for name in _SAVED:
            setattr(self, f"_{name}", state[name])

    def _probing(self, choice: BallChoice) -> bool:
        """Whether to spend one of the few tests that finding out may cost a site's callers."""
        balls, own, spam = choice.balls, choice.own, choice.suspicion
        if self._probes < _MOST_PROBES:
            self._probes += _PROBES_A_CALL
        talk_llr = own.caller_llr if own else 0.0
        if self._failures < _PROVEN:
            # A hasty ball may hold people too, so only the most suspicious of the latest calls are tried.
            self._peak = max(spam, _PEAK_FADE * self._peak)
            if spam >= _NEAR_PEAK * self._peak:
                talk_llr = max([talk_llr, *map(_talk_llr, balls)])
        if self._probes < 1 or talk_llr < self._design.probe:
            return False
        self._probes -= 1
        return True

    def _update(self, choice: BallChoice, ratio: float, now: float) -> float:
        """Match the moments of the posterior, given a likelihood ratio for spam. Returns its chance."""
        if choice.recalled:
            self._cover.keep(choice.balls, now)
        if own := choice.own:
            record = own.caller_llr + log(ratio)
            own.caller_llr = record if abs(record) < _MOST_CALLER_LLR else copysign(_MOST_CALLER_LLR, record)
        mean, variance = self._base + choice.bonus, 1.0
        for ball in choice.balls + choice.rates:
            mean += ball.mean
            variance += ball.variance
        spread = sqrt(variance)
        score = mean / spread
        before = 0.5 * erfc(-score * HALF_ROOT)
        evidence = before * ratio + 1 - before
        after = before * ratio / evidence
        if -UNSURPRISING < after - before < UNSURPRISING:
            return after
        pull = (ratio - 1) * DENSITY * exp(-0.5 * score * score) / evidence
        shift, shrink = pull / spread, pull * (pull + score) / variance
        for offsets, drift in ((choice.balls, _BALL_DRIFT), (choice.rates, _RATE_DRIFT)):
            for ball in offsets:
                doubt, prior = ball.variance, ball.prior
                ball.mean += doubt * shift
                doubt += drift * prior - doubt * doubt * shrink
                ball.variance = doubt if doubt < _MOST_VARIANCE * prior else _MOST_VARIANCE * prior
        if after - before > self._design.surprise:
            design = self._design
            for grown in self._cover.grow(
                choice.context, design.radii, design.wide_variance, design.crowd, now
            ):
                grown.calls = int(not choice.remote)
                grown.mean = grown.variance * shift
        return after

    def _condemn_or_clear(self, choice: BallChoice, spam: bool, weight: float, now: float) -> None:
        """A label moves all of a call's balls as a test would, and the caller's own as far as it takes."""
        sign = 1 if spam else -1
        self._update(choice, _LABEL_RATIO ** (sign * weight), now)
        if own := choice.own:
            own.caller_llr += weight * (sign * _MOST_CALLER_LLR - own.caller_llr)
            offsets = choice.balls + choice.rates
            spread = sqrt(1 + sum(ball.variance for ball in offsets))
            short_of = _LABEL_SCORE * spread - sign * (self._base + sum(ball.mean for ball in offsets))
            own.mean += sign * weight * max(short_of, 0.0)
