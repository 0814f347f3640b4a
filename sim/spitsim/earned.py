"""A call's reward as far as its outcome shows it, where only stopping spam pays."""

from spitguard.bandit.policy import Action, Outcome
from spitguard.bandit.reward import Reward


def left_wanted_message(outcome: Outcome) -> bool:
    return outcome.wanted is not None and outcome.wanted > 0.5


def earned(reward: Reward, action: Action, outcome: Outcome, talk_cap: float) -> float | None:
    """None when the call was answered and its end never seen.

    Longer talk counts as `talk_cap`, lest one long call outweigh many others.
    """
    cost = reward.cost(action)
    if outcome.passed is False:
        return reward.stopped * (not left_wanted_message(outcome)) - cost
    if outcome.unwanted:  # only a callee who hears the reason can refuse a call without taking it
        return reward.stopped * (action is Action.SAY_REASON) - cost
    seconds = reward.of(action, outcome)
    return None if seconds is None else min(seconds, talk_cap - cost)
