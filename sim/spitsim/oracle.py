"""What each action is worth against a sender, to someone who knows who is calling but not the call's luck."""

from spitguard.bandit.actions import TESTS
from spitguard.bandit.policy import Action
from spitsim.calls import Sender
from spitsim.scenario import Scenario


def worth(sender: Sender, scenario: Scenario) -> dict[Action, float]:
    """Each action's expected reward in seconds. A line held open counts as an ordinary call of its sender."""
    talk, stopped = sender.answered * sender.mean_talk, 0.0
    if sender.kind.spam:
        talk, stopped = talk if scenario.spam_worth is None else scenario.spam_worth, scenario.reward.stopped
    values = {Action.ALLOW: talk, Action.REJECT: stopped}
    for test in TESTS:
        rings = sender.pass_chance[test] * (1 - sender.refused * (test is Action.SAY_REASON))
        values[test] = rings * talk + (1 - rings) * stopped - scenario.reward.cost(test)
    return values


def best(values: dict[Action, float], scenario: Scenario) -> Action:
    """The oracle's choice. Like any policy, it has only the site's tests, and cannot reject."""
    return max((Action.ALLOW, *map(Action, scenario.tests)), key=values.__getitem__)
