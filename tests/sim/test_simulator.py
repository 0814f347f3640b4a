import json
from itertools import islice

import pytest

from spitguard import Action
from spitsim.baselines import Always
from spitsim.runner import run
from spitsim.scenario import load_scenario, shipped
from spitsim.traffic import traffic
from tests.rig.service import spitguard


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_scenario_writes_invites_that_the_gatekeeper_reads_rightly(name):
    seen = []
    run(load_scenario(name, {"calls": 300}), 1, watch=lambda *pair: seen.append(pair))
    assert len(seen) == 300
    assert all((one.caller, one.callee) == (call.shown[0], call.callee) for call, one in seen)
    dialled = {outbound.number for call, _ in seen for outbound in call.outbound}
    assert all(one.rule is None or one.caller in dialled for _, one in seen)


def test_the_same_seed_gives_the_same_json():
    first, again, other = (
        spitguard("simulate", "office", "--calls", 500, "--seed", n, "--json").stdout for n in (1, 1, 2)
    )
    assert first == again != other
    policies = json.loads(first)["policies"]
    assert (
        policies["oracle"]["regret"] == 0 < policies["spitguard"]["regret"] < policies["allow-all"]["regret"]
    )


def test_every_policy_meets_the_very_same_calls():
    scenario, met = load_scenario("direct", {"calls": 300}), {Action.ALLOW: [], Action.ENTER_CODE: []}
    for action, calls in met.items():
        run(scenario, 1, Always(action), watch=lambda call, _, calls=calls: calls.append(call.invite))
    assert met[Action.ALLOW] == met[Action.ENTER_CODE]


def test_sites_of_one_world_meet_the_same_campaigns():
    def campaigns(seed, world):
        return {
            call.source for call in islice(traffic(load_scenario("source"), seed, world), 1000) if call.nth
        }

    assert len(campaigns(1, 7) & campaigns(2, 7)) >= 20 > 5 > len(campaigns(1, 7) & campaigns(2, 8))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"talk_scale": 0.5},
        {"talk_scale": 2},
        {"fail_scale": 2},
        {"calls_per_day": 50},
        {"calls_per_day": 4_320_000, "calls": 20_000},
    ],
    ids=str,
)
def test_it_learns_whatever_the_site_is_like(changes):
    scenario = load_scenario("source", {"calls": 6000} | changes)
    ours, idle = (run(scenario, 1, policy).metrics for policy in (None, Always(Action.ALLOW)))
    assert ours.regret < idle.regret / 2 and ours.people_lost < 0.005


def test_people_alone_are_hardly_ever_tested():
    assert run(load_scenario("no-spam"), 1).metrics.tested <= 0.003


def test_wanted_robocalls_ring():
    assert run(load_scenario("reminders", {"calls": 8000}), 1).metrics.wanted_robocalls_lost <= 0.1


def test_a_scenario_s_mistake_is_named(tmp_path):
    (tmp_path / "mine.toml").write_text('based_on = "direct"\nrobots.dialers.shar = 3\n')
    done = spitguard("simulate", tmp_path / "mine.toml", check=False)
    assert "mine.toml: robots.dialers: unknown key 'shar' (did you mean 'share'?)" in done.stderr


def test_compare_takes_a_researcher_s_policy_and_writes_a_report(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from spitguard import Action\nfrom spitsim.baselines import Always\n"
        "def make(reward, seed): return Always(Action.ALLOW)\n"
    )
    policies = [f"--policy={name}" for name in ("spitguard", "vw", "allow-all", "mine.py:make")]
    done = spitguard(
        "compare", "source", *policies, "--calls", 400, "--seeds", 3, "--jobs", 1, "--json", cwd=tmp_path
    )
    found = json.loads(done.stdout)
    regret = {one["policy"]: one["regret"] for one in found["results"]}
    assert regret["mine.py:make"] == regret["allow-all"] and regret["vw"]["margin"] > 0
    assert found["against_vw"]["source"] == pytest.approx(regret["spitguard"]["mean"] / regret["vw"]["mean"])
    page = (tmp_path / "compare.html").read_text()
    assert page.count("<svg") == 3 and "://" not in page


def test_simulate_runs_on_the_calendar_by_default():
    printed = spitguard("simulate", "--calls", 200).stdout
    assert printed.startswith("office-us: 200 simulated calls") and "nuisance" in printed
