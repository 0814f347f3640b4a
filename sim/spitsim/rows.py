"""One row for each simulated call: the truth, what a policy did, and what that cost."""

from spitguard import Decision, Folder
from spitsim.calls import SimulatedCall
from spitsim.oracle import best, worth
from spitsim.scenario import Scenario
from spitsim.tally import Tally

COLUMNS = (
    *("call", "at", "caller", "callee", "group", "kind", "spam", "campaign", "best_action"),
    *("rule", "action", "probability", "suspicion", "passed", "folder", "talk_seconds", "regret", "nuisance"),
)


def row(scenario: Scenario, call: SimulatedCall, d: Decision, folder: Folder | None) -> tuple[object, ...]:
    alone = Tally(scenario)
    alone.add(call, d.action)
    if folder:
        alone.file(call, folder)
    cost, outcome = alone.metrics(), call.outcome(d.action)
    truth = call.sender.group, call.kind, int(call.kind.spam), call.campaign
    ideal = best(worth(call.sender, scenario), scenario)
    passed = None if outcome.passed is None else int(outcome.passed)
    return (
        *(call.index, round(call.at, 3), d.caller, d.callee, *truth, ideal),
        *(d.rule, d.action, d.probability, d.suspicion, passed, folder, outcome.talk_seconds),
        *(round(cost.regret, 4), cost.nuisance),
    )
