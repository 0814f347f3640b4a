from collections import Counter
from functools import cache
from itertools import pairwise
from statistics import fmean
from zlib import crc32

import phonenumbers
import pytest

from spitguard import Action, Folder, Gatekeeper, Outcome
from spitsim.baselines import Always
from spitsim.groups import Kind
from spitsim.runner import run, site_settings
from spitsim.scenario import load_scenario
from spitsim.traffic import traffic

DAY = 86_400


@cache
def calls_of(name, count=3000):
    return list(traffic(load_scenario(name, {"calls": count}), 1))


def of(kind, calls):
    return [call for call in calls if call.kind is kind]


class Filing(Gatekeeper):
    """Gives every stranger one test, files every message in one folder, and notes what it is told."""

    def __init__(self, scenario, action, folder):
        super().__init__(site_settings(scenario, 1, dialled_days=0, drift="off"), Always(action))
        self.folder, self.triaged, self.outcomes = folder, {}, []

    def triage(self, decision_id, transcript, now):
        self.triaged[decision_id] = transcript
        return self.folder

    def report(self, decision_id, outcome, now):
        assert self.triaged.get(decision_id) == outcome.transcript
        self.outcomes.append(outcome)
        return super().report(decision_id, outcome, now)


def filed(action, folder, name="home-us"):
    scenario = load_scenario(name, {"calls": 600})
    gate = Filing(scenario, action, folder)
    return run(scenario, 1, gate=gate, calls=calls_of(name)[:600]).metrics, gate.outcomes


def test_the_other_scenarios_keep_their_calls():
    assert crc32(b"".join(call.invite for call in calls_of("office", 300))) == 785546298


def test_a_home_has_its_rate_and_hardly_meets_a_campaign_twice():
    calls = calls_of("home-us")
    spam = [call for call in calls if call.kind.spam]
    assert len(calls) / (calls[-1].at - calls[0].at) * DAY == pytest.approx(6, rel=0.1)
    assert all(earlier.at <= later.at for earlier, later in pairwise(calls))
    assert 0.28 < len(spam) / len(calls) < 0.38
    assert len(spam) < 1.6 * len({call.campaign for call in spam})
    assert 0.33 < fmean(not call.leaves_message for call in of(Kind.ROBOT, calls)) < 0.47
    assert 0.4 < fmean(b"\nIdentity:" in call.invite for call in calls) < 0.6


def test_british_calls_have_british_numbers_and_no_name_or_signature():
    calls = calls_of("office-gb", 1000)
    shown = [call.shown for call in calls if call.shown[0]]
    assert all(number.startswith("+44") and not name for number, name in shown)
    assert fmean(phonenumbers.is_valid_number(phonenumbers.parse(number)) for number, _ in shown) > 0.9
    assert not any(b"\nIdentity:" in call.invite for call in calls)


def test_a_broadcast_reaches_a_hundred_lines_in_ten_minutes():
    calls = [call for call in calls_of("provider-us", 8000) if call.sender.group == "reminders.broadcasts"]
    first = [call for call in calls if call.sender is calls[0].sender and call.at <= calls[0].at + 600]
    assert len({call.callee for call in first}) == 100


def test_a_number_that_was_dialled_rings_when_it_calls_back():
    seen = []
    scenario = load_scenario("home-us", {"calls": 400})
    run(scenario, 1, Always(Action.PRESS_DIGIT), watch=lambda *pair: seen.append(pair))
    rang = {call.sender.group for call, decision in seen if decision.action is Action.ALLOW}
    assert {"people.contacts", "people.strangers"} <= rang
    assert all(outbound.at <= call.at for call, _ in seen for outbound in call.outbound)


def test_people_who_cannot_press_keys_pass_by_voice():
    def never_pass(action, spoken_digits):
        calls = traffic(load_scenario("office-us", {"calls": 600, "spoken_digits": spoken_digits}), 1)
        return sum(not call.sender.pass_chance[action] for call in of(Kind.PERSON, calls))

    assert never_pass(Action.PRESS_DIGIT, 0) > 0
    assert never_pass(Action.PRESS_DIGIT, 0.9) == never_pass(Action.SAY_REASON, 0) == 0


def test_the_spoken_test_stops_recordings_and_most_agents():
    metrics, outcomes = filed(Action.SAY_REASON, Folder.SPAM)
    agents, robots = metrics.groups["telemarketers.agents"], metrics.groups["robots.spoofers"]
    assert Outcome(passed=True, answered=True, unwanted=True) in outcomes
    assert 0.7 * agents.calls < agents.stopped < agents.calls and robots.triaged == robots.calls


def test_each_folder_has_its_price():
    ring, inbox, spam = (
        filed(Action.ENTER_CODE, folder)[0] for folder in (Folder.RING, Folder.INBOX, Folder.SPAM)
    )
    calls = calls_of("home-us")[:600]
    failed = [call for call in calls if not call.passes(Action.ENTER_CODE)]
    messages = sum(call.leaves_message and not call.kind.spam for call in failed)
    all_spam, stopped = (sum(call.kind.spam for call in some) for some in (calls, failed))
    testing = 35 * len(of(Kind.PERSON, calls))
    assert spam.nuisance == inbox.nuisance == pytest.approx((testing + 89 * (all_spam - stopped)) / 600)
    assert ring.nuisance == pytest.approx((testing + 89 * all_spam) / 600)
    assert spam.regret - inbox.regret == pytest.approx((300 - 60) * messages / 600)
    assert (ring.spam_played, inbox.spam_in_inbox, spam.wanted_filed_as_spam) == (1, 1, 1)
    assert ring.wanted_machines_rang > 0.9 and inbox.wanted_machines_rang == 0
    assert (ring.first_month_robots_rang, spam.first_month_robots_rang, spam.first_month_people_tested) == (
        1,
        0,
        1,
    )
    assert 0 < ring.wanted_lost == inbox.wanted_lost < spam.wanted_lost


def test_a_scenario_without_words_triages_nothing():
    metrics, outcomes = filed(Action.ENTER_CODE, Folder.RING, "office")
    assert {outcome.transcript for outcome in outcomes} == {None}
    assert metrics.wanted_robocalls_lost == 1 and metrics.spam_played is None


def test_a_machine_keeps_to_its_script_and_is_heard_differently_each_time():
    calls = [call for call in of(Kind.REMINDER, calls_of("home-us")) if call.leaves_message]
    [(sender, _)] = Counter(call.sender for call in calls).most_common(1)
    heard = [call.transcript for call in calls if call.sender is sender]
    words = Counter(word for text in heard for word in set(text.lower().split()))
    assert len(set(heard)) > len(heard) / 2 and words.most_common(4)[-1][1] > len(heard) / 2
    for name in ("home-us", "office-gb"):
        assert not any(set(call.transcript) & set("[]{}|#") for call in calls_of(name, 1000))


@pytest.mark.parametrize(("name", "same_signing"), [("impostors", False), ("turncoat", True)])
def test_spam_takes_a_wanted_machine_s_identity(name, same_signing):
    calls = calls_of(name, 4500)
    wanted = {call.look.caller_id.stems[0]: call.sender for call in of(Kind.REMINDER, calls) if call.shown[0]}
    thief = next(call.sender for call in calls if call.sender.group == f"robots.{name}" and call.shown[0])
    victim = wanted[thief.look.caller_id.stems[0]]
    assert (thief.look.signing == victim.look.signing) is same_signing
    assert (thief.script.imitates == victim.script) is not same_signing


@pytest.mark.parametrize("changes", [{"tests": ["sing"]}, {"robots.owners.says": {"sing": 1}}], ids=str)
def test_an_unknown_test_or_topic_is_named(changes):
    with pytest.raises(ValueError, match="'sing' is not one of"):
        load_scenario("home-us", changes)
