"""What every policy must do."""

import json

import pytest

from spitguard import Action, Gatekeeper, Outcome, Settings
from spitguard.bandit.actions import ARMS
from spitguard.bandit.reward import Reward
from spitsim.contenders import ABLATIONS, DEFAULT, contender
from spitsim.runner import run
from spitsim.scenario import load_scenario
from spitsim.traffic import traffic

SCENARIO = load_scenario("office", {"calls": 600})
every_policy = pytest.mark.parametrize("name", [*DEFAULT, *ABLATIONS])


def make(name):
    return next(iter(contender(name).tunings.values()))(Reward(), 1)


def decisions(gate, seed=1):
    made = []
    run(SCENARIO, seed, gate=gate, watch=lambda _, decision: made.append(decision))
    return made


@every_policy
def test_the_same_seed_gives_the_same_choices_and_each_has_a_reason(name):
    first, second = (decisions(Gatekeeper(Settings(seed=1), make(name))) for _ in range(2))
    assert [(one.id, one.action) for one in first] == [(one.id, one.action) for one in second]
    assert all(one.action in ARMS and 0 <= one.suspicion <= 1 and one.reason.endswith(".") for one in first)


@every_policy
@pytest.mark.parametrize("context", [(None,) * 16, ("",) * 16, ("é |:",) * 16])
def test_any_outcome_of_any_call_can_be_learned_even_without_its_choice(name, context):
    policy = make(name)
    for action in ARMS:
        for talk in (None, 0.0, 1e-9, 30.0, 1e12):
            for passed in (None,) if action is Action.ALLOW else (True, False):
                policy.learn(
                    context, action, Outcome(passed, True, talk, "callee", talk == 0), 0.0, None, 0.5
                )
    policy.teach(context, True, 0.0)
    policy.doubt({0: frozenset([""])}, 0.0)
    assert policy.decide(context, 0.0).action in ARMS
    assert len(policy.balls()) == policy.size


@pytest.mark.parametrize("policy", ["balls", "cmabfas"])
def test_a_policy_that_the_service_can_use_survives_save_and_load(policy):
    gate, copy = (Gatekeeper(Settings(seed=1, policy=policy)) for _ in range(2))
    decisions(gate)
    saved = json.loads(json.dumps(gate.dump()))
    copy.restore(saved)
    gate.restore(saved)
    assert json.loads(json.dumps(copy.dump())) == saved
    for call in traffic(SCENARIO, 1):
        one, other = (each.screen(call.invite, call.source, call.at + 1e6) for each in (gate, copy))
        assert (one.action, one.suspicion, one.campaign) == (other.action, other.suspicion, other.campaign)
