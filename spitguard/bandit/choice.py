"""The default learner's answer, with all that it takes to explain it and to learn from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from spitguard.bandit.ball import Ball
from spitguard.bandit.estimator import SPAM
from spitguard.bandit.policy import Action, Choice, Context, Evidence, Explanation
from spitguard.bandit.utility import Gain

_EXPLORING = "too few calls like it have been tested, and it is to find out about them"
_STRANGER = "strictness is strict, and this caller has yet to pass a test"


@dataclass(slots=True)
class BallChoice(Choice):
    suspicion: float = field()
    own: Ball | None
    balls: list[Ball]
    offsets: list[Ball]
    """The balls and the shared offsets."""
    context: Context
    names: tuple[str, ...]
    counted: bool
    then: Sequence[tuple[float, int, int, int]] = ()
    """Each ball's mean, and its counts of calls, failed ones and short ones, as they stood."""
    ringing: float = 0.0
    gains: Mapping[Action, Gain] = field(default_factory=dict)
    charged_as_stranger: bool = False

    def explain(self) -> Explanation:
        sign = 1 if self.action is Action.ALLOW else -1
        seen = [(*then, ball) for then, ball in zip(self.then, self.balls, strict=False) if then[1] > 1]
        seen.sort(key=lambda each: sign * each[0])
        evidence = [
            Evidence(
                tuple([self.names[at] for at in ball.shared_with(self.context)]),
                calls - 1,
                failed,
                mean,
                short,
            )
            for mean, calls, failed, short, ball in (seen[:3] + seen[3:][-1:])
        ]
        rewards = {
            action: self.ringing + if_wanted + self.suspicion * (if_spam - if_wanted)
            for action, (if_spam, if_wanted) in self.gains.items()
        }
        note = None
        if self.action is not Action.ALLOW:
            exploring = max(rewards.values()) == rewards[Action.ALLOW]
            note = _STRANGER if self.charged_as_stranger else _EXPLORING if exploring else None
        return Explanation(rewards, tuple(evidence), note)

    def anchors(self) -> list[Context]:
        narrow = sorted([ball for ball in self.balls if not ball.radius], key=lambda ball: -ball.means[SPAM])
        return [ball.centre for ball in narrow[:2] if 2 * ball.means[SPAM] >= narrow[0].means[SPAM] > 0]
