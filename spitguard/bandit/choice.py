"""The default learner's answer, with all that it takes to explain it and to learn from it."""

from dataclasses import dataclass, field
from operator import attrgetter

from spitguard.bandit.balls import Ball
from spitguard.bandit.design import CallerPrior
from spitguard.bandit.policy import Action, Choice, Context, Evidence, Explanation

_PROBE = "calls like it have been unusually short, and one of them is tested to find out why"
_mean = attrgetter("mean")


@dataclass(slots=True)
class BallChoice(Choice):
    suspicion: float = field()
    own: Ball | None
    balls: list[Ball]
    rates: list[Ball]
    bursting: list[Ball]
    bonus: float
    caller_prior: CallerPrior
    context: Context
    names: tuple[str, ...]
    rewards: dict[Action, float]
    then: list[tuple[float, int, int, int]]
    """Each ball's mean, and its counts of calls, failed ones and short ones, as they stood."""
    recalled: bool = False

    def explain(self) -> Explanation:
        share = self.bonus / len(self.bursting) if self.bonus else 0.0
        weighed = [
            (mean + share * (ball in self.bursting), calls - 1, failed, short, ball)
            for ball, (mean, calls, failed, short) in zip(self.balls, self.then, strict=False)
            if calls > 1
        ]
        sign = 1 if self.action is Action.ALLOW else -1
        weighed.sort(key=lambda each: sign * each[0])
        evidence = [
            Evidence(
                tuple([self.names[at] for at in ball.shared_with(self.context)]), calls, failed, weight, short
            )
            for weight, calls, failed, short, ball in (weighed[:3] + weighed[3:][-1:])
        ]
        probe = self.action is not Action.ALLOW and max(self.rewards.values()) == self.rewards[Action.ALLOW]
        return Explanation(self.rewards, tuple(evidence), _PROBE if probe else None)

    def anchors(self) -> list[Context]:
        narrow = sorted([ball for ball in self.balls if not ball.radius], key=_mean, reverse=True)
        return [ball.centre for ball in narrow[:2] if 2 * ball.mean >= narrow[0].mean > 0]
