"""What each action is worth against a sender, to someone who knows who is calling but not the call's luck."""

from spitguard.bandit.actions import ARMS, DTMF_TESTS
from spitguard.bandit.policy import Action
from spitguard.bandit.reward import Reward
from spitsim.calls import Sender


def worth(sender: Sender, reward: Reward, *, stopping_pays: bool) -> dict[Action, float]:
    """Each action's expected reward in seconds. A line held open counts as an ordinary call of its sender."""
    talk = sender.answered * sender.mean_talk
    stopped = reward.stopped if stopping_pays else 0.0
    values = {Action.ALLOW: talk, Action.REJECT: stopped}
    for test in DTMF_TESTS:
        passes = sender.pass_chance[test]
        values[test] = passes * talk + (1 - passes) * stopped - reward.cost(test)
    return values


def best(values: dict[Action, float]) -> Action:
    """The oracle's choice. Like any policy, it cannot reject."""
    return max(ARMS, key=values.__getitem__)
