"""The default policy: balls whose Gaussian offsets add up to the chance that a call is spam.

docs/learner.md gives the model and its reasons.
"""

import sys
from collections.abc import Mapping
from math import copysign, erfc, exp, log, sqrt
from operator import attrgetter
from typing import Any

from spitguard.bandit.balls import Ball, Cover
from spitguard.bandit.choice import BallChoice
from spitguard.bandit.design import Design
from spitguard.bandit.dtmf import (
    DENSITY,
    HALF_ROOT,
    UNSURPRISING,
    fade_keys,
    keys_score,
    pass_chance,
    update_keys,
)
from spitguard.bandit.outcome_model import Habits
from spitguard.bandit.policy import (
    ARMS,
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

_ALLOW, _DIGIT, _CODE = ARMS
_NOTICE_LOSS = 1.0
"""What a lost notice costs beyond its talk time, as a share of `Reward.stopped`."""
_NOTICES_FAIL, _LIKELY_NOTICE = 0.7, 0.1
_BALL_DRIFT, _PACE_DRIFT, _MOST_VARIANCE = 0.001, 0.01, 1.5
_SURE, _PROVEN = 0.75, 3
_PROBES_A_CALL, _MOST_PROBES = 1 / 800, 3.0
_VERDICT_RATIO, _VERDICT_SCORE = 20.0, 3.5
_LONGEST_RECORD, _LEAST_HASTE = 4.0, -1.0
_FOUNDING_CALLS = 8
"""How many calls must have gone as people's do, before a new sender is news."""
_PEAK_FADE, _NEAR_PEAK = 0.97, 0.7


_haste = attrgetter("haste")
_summary = attrgetter("mean", "calls", "failed", "short")


class BallLearner(Policy):
    def __init__(self, schema: Schema, reward: Reward, design: Design) -> None:
        self._names, self._design = schema.names, design
        self._stopped, self._costs = reward.stopped, (reward.cost(_DIGIT), reward.cost(_CODE))
        self._cover = Cover(len(schema.names), design.views, design.histories)
        self._habits = Habits(reward.stopped)
        self._base = design.prior_score * sqrt(1 + sum(view.variance for view in design.views))
        self._proof = 0.0
        """Failed tests, less what people's own failures would account for."""
        self._probes, self._peak = 2.0, 0.0
        self._founding = _FOUNDING_CALLS
        self._lead = design.views[0].places[0]

    def decide(self, context: Context, now: float) -> Choice:
        design, habits, stopped = self._design, self._habits, self._stopped
        standing = design.standing(context)
        balls, paces, bursting = self._cover.visit(context, standing.history)
        unproven = 0.7 / (0.7 + self._proof)
        bonus = 0.0 if standing.history else design.burst * len(bursting) * (1 - unproven)
        mean, variance = self._base + bonus, 1.0
        for ball in (offsets := balls + paces):
            mean += ball.mean
            variance += ball.variance
        score = mean / sqrt(variance) - design.caution * unproven
        own = balls[0] if context[self._lead] else None
        if own and (own.record < 0 or own.failed):
            score += design.record * own.record
        spam = 0.5 * erfc(-score * HALF_ROOT)

        # What each test gains over letting the call ring. Stopping a wanted caller earns nothing.
        notice, saved = standing.notice, spam * (stopped - habits.spam_talk)
        people_talk = (1 - spam) * (1 - notice) * habits.people_talk
        notice_loss = (1 - spam) * notice * (habits.spam_talk + _NOTICE_LOSS * stopped)
        keys, keys_spread = keys_score(offsets) if spam > 0.1 else (0.0, 1.0)
        hope = design.optimism * (1 - 1 / keys_spread) * spam * spam
        passes = pass_chance(keys - hope)
        digit = saved * (1 - passes) - people_talk * habits.people_fail[0] - notice_loss - self._costs[0]
        code = saved * (1 - habits.spam_passes_code) - people_talk * habits.people_fail[1]
        code -= notice_loss + self._costs[1]
        action = _ALLOW
        if digit > 0 or code > 0:
            action = _DIGIT if digit >= code else _CODE
        elif notice < _LIKELY_NOTICE and self._probing(balls, own, spam):
            action = _DIGIT
        else:
            self._cover.rang.append(context)
        ring = people_talk + (spam + (1 - spam) * notice) * habits.spam_talk
        rewards, then = (ring, ring + digit, ring + code), list(map(_summary, balls))
        return BallChoice(
            action, spam, own, balls, paces, bursting, bonus, standing, context, self._names, rewards, then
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
        habits, notice = self._habits, choice.standing.notice
        if_spam = if_notice = if_person = 1.0
        place = test = -1
        if outcome.passed is not False:
            if_spam, if_notice, place = habits.weigh(outcome)
            power = choice.standing.power
            if 0 <= place < habits.shortest_usual:
                for ball in choice.balls:
                    ball.short += 1
            if self._proof < _PROVEN:
                haste = log(if_spam) * sqrt(power)
                for ball in choice.balls:
                    ball.haste = (
                        min(ball.haste, 0.0) if outcome.passed else max(ball.haste + haste, _LEAST_HASTE)
                    )
            if power != 1:
                if if_spam < 1:
                    power = sqrt(power)
                elif power < 0.5 and choice.own and choice.own.record == _LONGEST_RECORD:
                    power = 0.0  # a regular is known to be brief, and only a test can tell more
                if_spam, if_notice = if_spam**power, if_notice**power
        keys = None
        if action is not _ALLOW and outcome.passed is not None:
            test, notice = int(action is _CODE), notice * _NOTICES_FAIL
            passes = habits.spam_passes_code
            if action is _DIGIT:
                keys = keys_score(choice.balls + choice.paces)
                passes = pass_chance(keys[0])
            if outcome.passed:
                if_spam, if_notice, if_person = if_spam * passes, 0.0, 1 - habits.people_fail[test]
                self._proof = max(0.0, self._proof - 0.2 * weight)
            else:
                if_spam, if_person = 1 - passes, habits.people_fail[test]
                self._proof = min(self._proof + weight, 100.0)
                self._probes = min(self._probes + weight, _MOST_PROBES)
                for ball in choice.balls:
                    ball.failed += 1
                if test:
                    fade_keys(choice.balls + choice.paces)
        ratio = if_spam / (notice * if_notice + (1 - notice) * if_person)
        spam = self._update(choice, ratio**weight)
        if self._founding:
            self._founding -= ratio < 0.5
            self._cover.founded = self._cover.clock
        if keys:
            update_keys(choice.balls + choice.paces, *keys, bool(outcome.passed), spam * weight)
        if self._design.learns_habits:
            sure = spam > _SURE and self._proof > _PROVEN
            habits.note(outcome, test, place, (1 - spam) * weight, spam * weight * sure)
        if outcome.unwanted:
            self._condemn_or_clear(choice, True, weight)

    def teach(self, context: Context, spam: bool, now: float, weight: float = 1.0) -> None:
        self._condemn_or_clear(self.recall(context, now), spam, weight)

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
        parts = {"cover": self._cover.dump(), "habits": self._habits.dump()}
        return parts | {"outset": [self._proof, self._probes, self._peak, self._founding]}

    def restore(self, state: dict[str, Any]) -> None:
        self._cover.restore(state["cover"])
        self._habits.restore(state["habits"])
        self._proof, self._probes, self._peak, self._founding = state["outset"]

    def recall(self, context: Context, now: float) -> BallChoice:
        probes = self._probes
        choice = self.decide(context, now)
        self._probes = probes
        assert isinstance(choice, BallChoice)
        return choice

    def _probing(self, balls: list[Ball], own: Ball | None, spam: float) -> bool:
        """Whether to spend one of the few tests that finding out may cost a site's callers."""
        if self._probes < _MOST_PROBES:
            self._probes += _PROBES_A_CALL
        haste = own.record if own else 0.0
        if self._proof < _PROVEN:
            # A hasty ball may hold people too, so only the most suspicious of the latest calls are tried.
            self._peak = max(spam, _PEAK_FADE * self._peak)
            if spam >= _NEAR_PEAK * self._peak:
                haste = max([haste, *map(_haste, balls)])
        if self._probes < 1 or haste < self._design.probe:
            return False
        self._probes -= 1
        return True

    def _update(self, choice: BallChoice, ratio: float) -> float:
        """Match the moments of the posterior, given a likelihood ratio for spam. Returns its chance."""
        if own := choice.own:
            record = own.record + log(ratio)
            own.record = record if abs(record) < _LONGEST_RECORD else copysign(_LONGEST_RECORD, record)
        mean, variance = self._base + choice.bonus, 1.0
        for ball in choice.balls + choice.paces:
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
        for offsets, drift in ((choice.balls, _BALL_DRIFT), (choice.paces, _PACE_DRIFT)):
            for ball in offsets:
                doubt, prior = ball.variance, ball.prior
                ball.mean += doubt * shift
                doubt += drift * prior - doubt * doubt * shrink
                ball.variance = doubt if doubt < _MOST_VARIANCE * prior else _MOST_VARIANCE * prior
        if after - before > self._design.surprise:
            design = self._design
            for grown in self._cover.grow(choice.context, design.radii, design.wide_variance, design.crowd):
                grown.mean = grown.variance * shift
        return after

    def _condemn_or_clear(self, choice: BallChoice, spam: bool, weight: float) -> None:
        """A verdict moves all of a call's balls as a test would, and the caller's own as far as it takes."""
        sign = 1 if spam else -1
        self._update(choice, _VERDICT_RATIO ** (sign * weight))
        if own := choice.own:
            own.record += weight * (sign * _LONGEST_RECORD - own.record)
            offsets = choice.balls + choice.paces
            spread = sqrt(1 + sum(ball.variance for ball in offsets))
            short_of = _VERDICT_SCORE * spread - sign * (self._base + sum(ball.mean for ball in offsets))
            own.mean += sign * weight * max(short_of, 0.0)
