"""Each ball's second offset: whether its spam can pass the one-key test."""

from math import erfc, exp, pi, sqrt

from spitguard.bandit.balls import Ball

HALF_ROOT, DENSITY = sqrt(0.5), 1 / sqrt(2 * pi)
"""For the normal distribution, which is written out where it is used, as a call to it would cost as much."""
UNSURPRISING = 0.01
_LEAST_PASS, _PASS_RANGE = 0.02, 0.93
_FADE = 0.99


def dtmf_score(offsets: list[Ball]) -> tuple[float, float]:
    """The probit score for passing, and its spread."""
    mean, variance = 0.0, 1.0
    for ball in offsets:
        mean += ball.dtmf
        variance += ball.dtmf_variance
    spread = sqrt(variance)
    return mean / spread - 0.2, spread


def pass_chance(score: float) -> float:
    return _LEAST_PASS + _PASS_RANGE * 0.5 * erfc(-score * HALF_ROOT)


def update_dtmf(offsets: list[Ball], score: float, spread: float, passed: bool, spam: float) -> None:
    passes = pass_chance(score)
    pull = spam * _PASS_RANGE * DENSITY * exp(-0.5 * score * score) / (passes if passed else passes - 1)
    if abs(pull) > UNSURPRISING:
        shift, shrink = pull / spread, pull * (pull + score) / (spread * spread)
        for ball in offsets:
            own = ball.dtmf_variance
            ball.dtmf += own * shift
            ball.dtmf_variance = min(own - own * own * shrink + 0.0004 * ball.prior, 2 * ball.prior)


def fade_dtmf(offsets: list[Ball]) -> None:
    """A failed code says nothing of dtmf, so that belief fades until the cheaper test is tried again."""
    for ball in offsets:
        ball.dtmf *= _FADE
