"""What the default learner is told about the fields, and the figures of each of its parts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from spitguard.bandit.balls import View
from spitguard.bandit.policy import Context


class CallerPrior(NamedTuple):
    """What is known of a caller besides the balls."""

    history: int
    """Which kind of calling history they have. 0 is a first call."""
    power: float
    """How much their short call counts, beside a stranger's: less, as one person's calls are alike."""
    robocall: float
    """The chance that a wanted call like this is a recording, such as a pharmacy's reminder."""


@dataclass(frozen=True)
class Design:
    views: tuple[View, ...]
    """The first is the caller's own, which keeps their record and takes a person's label."""
    caller_prior: Callable[[Context], CallerPrior]
    histories: tuple[str, ...]
    radii: tuple[int, ...] = (3, 6)
    wide_variance: float = 15.0
    surprise: float = 0.2
    """A call that turns out this much likelier to be spam than was thought grows wide balls."""
    prior_score: float = -0.9
    burst: float = 4.3
    """Added to a first call's score for each young ball that has just had another call."""
    caution: float = 0.7
    """Taken off the score while no test has been failed at this site."""
    probe: float = 3.0
    """The caller's record, or until then any ball's talk_llr, at which a call is tested to find out."""
    optimism: float = 0.9
    """How readily the cheaper test is tried on spam that is not known to pass it."""
    caller_llr: float = 0.3
    """How far a caller's own record moves the score. Only one who has failed a test is harmed by it."""
    crowd: float = 1 / 8
    """No wide ball is grown that would hold more than this share of the latest calls that rang."""
    learns_outcomes: bool = True
