import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spitguard import Folder, Gatekeeper, Outcome
from spitguard.screening.observer import Observer
from spitguard.screening.triage.scripts import digest

NOW = 1_800_000_000.0
LINE = "+12025550100"
SCHOOL = "This is Maple Grove School. Because of the snow, school is closed tomorrow and no buses will run."
BANK = "This is your bank. We noticed a payment on your card ending in 1234. Please call us to review it."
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


@pytest.mark.parametrize(
    "text",
    [
        "your sign in code is four four one nine zero two again your code is four four one",
        "from Elm Street Dental, reminding you of your visit on Monday at 9. Press 1 to confirm. Press 1 to",
        "Power in your area will be off on Friday from 8 to 11 while crews replace a pole. " * 3,
    ],
)
def test_a_notice_rings_though_cut_or_repeated(text):
    assert leave(Gatekeeper(), text)[1] == "ring"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (SCAM, "es"),
        ("Hola, le llamamos de la farmacia para avisarle que su receta ya está lista.", None),
        ("Guten Tag, wir möchten Sie an Ihren Termin morgen erinnern.", None),
        ("您好\uff0c这里是中国领事馆", None),
        ("Thank you.", "en-US"),
        ("The moon hung over the ancient forest like a silver coin.", "en"),
    ],
)
def test_what_cannot_be_judged_goes_to_the_inbox(text, language):
    assert leave(Gatekeeper(), text, language=language)[1] == "inbox"


def test_a_pitch_does_not_ring_by_opening_like_a_notice():
    assert (
        leave(Gatekeeper(), f"{SCHOOL} You qualify for a lower rate on your debt. Press 1 for this offer.")[1]
        != "ring"
    )


def test_another_language_teaches_nothing():
    gate = Gatekeeper()
    lessons = Lessons(gate)
    decision, _ = leave(gate, SCAM, language="fr")
    gate.report(decision.id, Outcome(passed=False, transcript=SCAM), NOW)
    assert lessons.all[0].outcome.wanted is None


def chance(gate, text, caller, **more):
    lessons = Lessons(gate)
    decision, _ = leave(gate, text, caller, **more)
    gate.report(decision.id, Outcome(passed=False, transcript=text), NOW)
    return lessons.all[0].outcome.wanted


def test_a_script_from_many_numbers_stops_ringing_and_from_a_pool_does_not():
    rotating, pool = Gatekeeper(), Gatekeeper()
    folders = [leave(rotating, BANK.split(" ", n % 4)[-1], n)[1] for n in range(30)]
    assert (folders[0], folders[-1]) == ("ring", "inbox")
    assert {leave(pool, BANK, n % 4)[1] for n in range(30)} == {"ring"}
    assert chance(pool, BANK, 0) > chance(Gatekeeper(), BANK, 0) > chance(rotating, BANK, 99)


def test_codes_ring_from_any_number_of_numbers():
    gate = Gatekeeper()
    text = "Your verification code is {0}. Once again, your code is {0}. Goodbye."
    assert {leave(gate, text.format(481_000 + n), n)[1] for n in range(40)} == {"ring"}


def test_a_steady_number_does_not_save_a_scam():
    gate = Gatekeeper()
    assert {leave(gate, SCAM)[1] for _ in range(40)} == {"spam"}


def test_asking_twice_counts_once():
    gate = Gatekeeper()
    decision, folder = leave(gate, BANK)
    state = gate.dump()["triage"]
    assert gate.triage(decision.id, BANK, NOW + 5) is folder
    gate.report(decision.id, Outcome(passed=False, transcript=BANK), NOW + 9)
    assert gate.triage(decision.id, BANK, NOW + 10) is folder
    assert gate.dump()["triage"] == state


def test_silence_is_notified_from_a_number_that_left_a_wanted_message():
    gate = Gatekeeper()
    leave(gate, SCHOOL)
    assert [leave(gate, "", caller)[1] for caller in (0, 1)] == ["inbox", "spam"]


def test_a_mark_bears_on_the_caller_and_the_script_and_most_on_its_own_line():
    gate = Gatekeeper()
    decision, _ = leave(gate, SCHOOL)
    gate.feedback(decision.id, decision.context, True, NOW)
    assert leave(gate, BANK)[1] == "spam"
    assert leave(gate, SCHOOL, caller=1)[1] != "ring"
    assert leave(gate, SCHOOL, line="+12025550101")[1] == "ring"
    gate.feedback(decision.id, decision.context, False, NOW)
    assert leave(gate, SCHOOL)[1] == "ring"


def test_a_scam_does_not_ring_by_forging_a_number_that_was_marked_as_wanted():
    gate = Gatekeeper()
    decision = gate.screen_record(number(0), LINE, now=NOW)
    gate.feedback(decision.id, decision.context, False, NOW, callee=LINE)
    assert [leave(gate, text)[1] for text in ("", SCAM)] == ["inbox", "inbox"]


def test_a_mark_that_is_taken_back_leaves_no_trace():
    gate = Gatekeeper()
    decision, _ = leave(gate, SCHOOL)
    state = gate.dump()
    for spam in (True, None):
        gate.feedback(decision.id, decision.context, spam, NOW)
    assert gate.dump() | {"policies": None} == state | {"policies": None}
    assert leave(gate, SCHOOL)[1] == "ring"


def test_a_recording_is_one_script_and_names_its_campaign():
    gate = Gatekeeper()
    takes = [
        SCAM,
        "Kindly press 1 or legal action and an arrest warrant will follow",
        "press 1 to claim your free prize offer now",
    ]
    for caller, text in enumerate(takes):
        decision, _ = leave(gate, text, caller, recording="r1")
        gate.report(decision.id, Outcome(passed=False, transcript=text), NOW)
    (campaign,) = gate.campaigns()
    assert campaign.calls == 3
    assert leave(gate, SCAM, 9, recording="r1")[0].campaign == campaign.id


def test_a_wanted_broadcast_is_no_campaign():
    gate = Gatekeeper()
    for line in range(30):
        decision, _ = leave(gate, SCHOOL, line=f"+120255501{line:02}")
        gate.report(decision.id, Outcome(passed=False, transcript=SCHOOL), NOW)
    assert gate.campaigns() == []


def test_marks_outlast_a_restart_and_serve_a_call_that_is_not_pending():
    gate, restarted = Gatekeeper(), Gatekeeper()
    decision, _ = leave(gate, SCHOOL)
    gate.feedback(decision.id, decision.context, True, NOW)
    restarted.restore(json.loads(json.dumps(gate.dump())))
    assert restarted.dump()["triage"] == gate.dump()["triage"]
    assert restarted.triage("a", BANK, NOW, caller="(312) 555-0000", callee=LINE) == "spam"
    assert restarted.triage("b", BANK, NOW, context=decision.context, callee=LINE) == "spam"
    assert restarted.triage("c", BANK, NOW) == "ring"


def test_a_dump_without_triage_opens():
    gate = Gatekeeper()
    assert gate.restore({name: part for name, part in gate.dump().items() if name != "triage"})
    assert leave(gate, SCHOOL)[1] == "ring"


def test_forget_drops_old_callers_even_of_a_script_that_goes_on():
    gate = Gatekeeper()
    decision, _ = leave(gate, SCHOOL)
    gate.feedback(decision.id, decision.context, False, NOW)
    leave(gate, SCHOOL, 1, now=NOW + 100)
    assert str(digest(number(0))) in json.dumps(gate.dump())
    gate.forget(NOW + 50, NOW + 100)
    assert str(digest(number(0))) not in json.dumps(gate.dump())
    gate.forget(NOW + 200, NOW + 200)
    assert not any(gate.dump()["triage"].values())


def test_memory_is_bounded(monkeypatch):
    for limit in ("scripts.MAX_SCRIPTS", "sorter.MAX_MESSAGES", "sorter.MAX_SENDERS"):
        monkeypatch.setattr(f"spitguard.screening.triage.{limit}", 5)
    gate = Gatekeeper()
    for n in range(20):
        decision, _ = leave(gate, "School closed tomorrow, snow day.", n, recording=str(n))
        gate.feedback(decision.id, decision.context, False, NOW)
    assert {len(part) for part in gate.dump()["triage"].values()} == {5}


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text(st.characters()), st.integers(1, 3000))
def test_any_text_is_sorted_without_a_fault(text, times):
    gate = Gatekeeper()
    assert leave(gate, text * times, recording=text)[1] in set(Folder)
    assert gate.faults == 0


@pytest.mark.parametrize("bad", [{"wanted": 1.5}, {"wanted": float("nan")}, {"transcript": b"hello"}])
def test_a_bad_outcome_names_its_cause(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Outcome(**bad)
