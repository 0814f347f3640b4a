"""How the default learner behaves, on plain traffic that owes nothing to the simulator."""

from heapq import heappop, heappush
from random import Random

import pytest

from spitguard import Gatekeeper, Outcome, Settings
from tests.rig.invites import LINE, NOW, identity, invite


class Office:
    def __init__(self, seed=1):
        self.gate, self.rng, self.now = Gatekeeper(Settings(seed=seed)), Random(seed), NOW

    def number(self):
        return (
            f"+1{self.rng.randrange(201, 290)}{self.rng.randrange(200, 999)}{self.rng.randrange(10_000):04}"
        )

    def call(self, message, source, talk, passes=(), ended_by=None):
        self.now += 60
        decision = self.gate.screen(message, source, self.now)
        passed = None if decision.action == "allow" else decision.action in passes
        ender = ended_by or self.rng.choice(["caller", "callee"])
        outcome = Outcome(False) if passed is False else Outcome(passed, True, talk, ender)
        self.gate.report(decision.id, outcome, self.now + 30)
        return decision

    def person(self, number=None, mean=120):
        who = self.rng.randrange(200)
        message = invite(number or f"+1312{555 + who % 40}{who:04}", agent=f"Phone {who % 5}")
        return self.call(
            message, f"192.0.2.{who % 5}", self.rng.expovariate(1 / mean), ("press_digit", "enter_code")
        )

    def robot(self, number=None, talk=None, passes=(), source="203.0.113.9", **parts):
        message = invite(number or self.number(), agent="Dialer", **parts)
        return self.call(message, source, talk or self.rng.expovariate(1 / 30), passes)

    def mix(self, rounds, robot):
        """The decisions on the robot's calls and on people's, who call three times as often."""
        calls = [(robot(), [self.person() for _ in range(3)]) for _ in range(rounds)]
        return [one for one, _ in calls], [one for _, people in calls for one in people]


def count_tested(decisions):
    return sum(decision.action != "allow" for decision in decisions)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("number", [None, "+14155550111"])
def test_from_a_cold_start_a_robot_is_soon_tested_and_people_are_not(seed, number):
    office = Office(seed)
    robots, people = office.mix(100, lambda: office.robot(number))
    assert count_tested(robots[50:]) >= 49
    assert count_tested(people) <= 9
    assert "failed a test" in robots[-1].reason
    assert robots[-1].campaign and not any(person.campaign for person in people[-200:])
    rewards = robots[-1].explain().rewards
    assert max(rewards, key=rewards.get) == robots[-1].action == "press_digit"


def test_a_line_that_only_ever_gets_a_robot_tests_it():
    office = Office()
    assert count_tested([office.robot("+14155550111", talk=4) for _ in range(30)][10:]) == 20


def test_a_new_campaign_is_tested_from_about_its_fifth_call():
    fifth = []
    for seed in range(10):
        office = Office(seed)
        office.mix(100, office.robot)
        robots, _ = office.mix(5, lambda office=office: office.robot(source="198.51.100.7"))
        fifth.append(robots[-1])
    assert count_tested(fifth) >= 8


def test_a_robot_that_presses_keys_is_given_the_code():
    office = Office()
    robots, _ = office.mix(200, lambda: office.robot(passes=["press_digit"]))
    assert sum(robot.action == "enter_code" for robot in robots[100:]) >= 90


def test_lines_held_open_for_an_hour_do_not_clear_a_campaign():
    office = Office()
    office.mix(60, office.robot)
    for _ in range(3):
        office.robot(talk=3600, passes=["press_digit", "enter_code"])
    assert count_tested(office.mix(20, office.robot)[0]) >= 18


def test_a_number_that_was_spoofed_is_not_tested_for_long():
    office, victim = Office(), "+13125550001"
    office.mix(30, lambda: office.person(victim))
    spoofed, _ = office.mix(100, lambda: office.robot(victim))
    assert count_tested(spoofed[-50:]) >= 45
    assert count_tested(office.mix(20, lambda: office.person(victim))[0]) <= 3


def test_calls_that_are_unanswered_or_of_unknown_length_condemn_nobody():
    office, made = Office(), []
    for n in range(300):
        made.append(office.gate.screen(invite(office.number()), "192.0.2.1", NOW + n))
        office.gate.report(made[-1].id, Outcome(answered=n % 3 == 0), NOW + n)
    assert count_tested(made) == 0


def test_a_reminder_rings_while_spam_with_the_same_attestation_is_tested():
    office, signed = Office(), [identity(attest="A", origid="one")]

    def recording(number, callee, source, ended_by):
        message = invite(callee=callee, sender=f'"Pharmacy" <sip:{number}@example.com>', extra=signed)
        return office.call(message, source, office.rng.uniform(15, 25), (), ended_by)

    reminders, spam = [], []
    for n in range(150):
        office.mix(1, office.robot)
        spam.append(recording("+14155550122", f"+1202555{n:04}", "198.51.100.7", "callee"))
        if n % 3 == 0:
            reminders.append(recording("+16175550133", f"{LINE[:-1]}{n % 4}", "192.0.2.1", "caller"))
    assert count_tested(spam) >= 120
    assert count_tested(reminders) <= 5


def test_a_verdict_settles_that_number_and_no_other():
    office = Office()
    robots, people = office.mix(60, office.robot)
    office.gate.feedback(robots[-1].id, robots[-1].context, spam=False, now=office.now)
    office.gate.feedback(people[-1].id, people[-1].context, spam=True, now=office.now)
    assert office.robot(robots[-1].caller).action == "allow"
    assert office.person(people[-1].caller).action != "allow"
    robots, people = office.mix(10, office.robot)
    assert (count_tested(robots) >= 9, count_tested(people) <= 1) == (True, True)


def test_a_callee_s_607_is_a_verdict():
    office = Office()
    gate = office.gate
    office.mix(20, office.person)
    gate.report(gate.screen(invite(), "192.0.2.1").id, Outcome(unwanted=True))
    assert gate.screen(invite(), "192.0.2.1").action != "allow"
    assert gate.screen(invite("+13125550100"), "192.0.2.1").action == "allow"


@pytest.mark.parametrize("gap", [2.5, 60])
def test_people_who_share_a_robot_s_server_ring_even_before_any_of_their_calls_has_ended(gap):
    """None of these people could pass a test, so one wrong test would look like proof against the rest."""
    office, ending, made = Office(), [], {"Phone": [], "Dialer": []}
    for n in range(240):
        now, agent = NOW + n * gap, list(made)[n % 2]
        while ending and ending[0][0] <= now:
            office.gate.report(*heappop(ending)[1:], now)
        decision = office.gate.screen(invite(office.number(), agent=agent), "192.0.2.1", now)
        made[agent].append(decision)
        talk = office.rng.uniform(*(5, 12) if agent == "Dialer" else (60, 150))
        rang = now + talk, decision.id, Outcome(None, True, talk, "caller")
        heappush(ending, rang if decision.action == "allow" else (now + 12, decision.id, Outcome(False)))
    assert count_tested(made["Phone"]) <= 3
    assert count_tested(made["Dialer"][40:]) == 80
    assert "to find out" in next(one for one in made["Dialer"] if one.action != "allow").reason


def test_a_regular_who_is_always_brief_costs_no_more_than_the_probes_when_nobody_is_ever_tested():
    office, made = Office(), []
    for n in range(3000):
        brief = n % 5 == 0
        caller = "+16175550133" if brief else f"+1312555{n % 90:04}"
        made.append(office.gate.screen_record(caller, LINE, None, None, NOW + 3600 * n))
        office.gate.report(made[-1].id, Outcome(None, True, 8 if brief else office.rng.expovariate(1 / 120)))
    assert count_tested(made) <= 6
