import json

import pytest

from spitguard import Folder, Gatekeeper, Outcome
from spitguard.screening.observer import Observer

NOW = 1_800_000_000.0
LINE = "+12025550100"
SCHOOL = "This is Maple Grove School. Because of the snow, school is closed tomorrow and no buses will run."
SCAM = "Your social security number is suspended for fraudulent activity. Press 1 to speak to an officer."


def number(n):
    return f"+1312555{n:04}"


def leave(gate, text, caller=0, line=LINE, now=NOW, **more):
    decision = gate.screen_record(number(caller), line, now=now)
    return decision, gate.triage(decision.id, text, now, **more)


class Lessons(Observer):
    def __init__(self, gate):
        self.all = []
        gate.observers.append(self)

    def learned(self, lesson):
        self.all.append(lesson)


@pytest.mark.parametrize(
    ("text", "folder"), [(SCHOOL, "ring"), (SCAM, "spam"), ("", "spam"), (" ... ", "spam"), (None, "inbox")]
)
def test_a_first_call_is_sorted_by_its_words(text, folder):
    assert leave(Gatekeeper(), text)[1] is Folder(folder)


def test_a_lesson_has_the_chance_and_never_the_words():
    gate = Gatekeeper()
    lessons = Lessons(gate)
    for caller, text in enumerate((SCHOOL, SCAM, None)):
        decision = gate.screen_record(number(caller), LINE, now=NOW)
        gate.report(decision.id, Outcome(passed=False, transcript=text), NOW)
    school, scam, unheard = (lesson.outcome for lesson in lessons.all)
    assert school.wanted > 0.9 > 0.1 > scam.wanted
    assert unheard.wanted is school.transcript is scam.transcript is None
    assert "snow" not in json.dumps([gate.dump(), lessons.all[0].to_json()])
