import json

import pytest

from spitguard import Settings
from tests.rig.invites import LINE, NOW, invite
from tests.rig.spy import observe, strict_gate

TRUNK, PHONE = "192.0.2.10", "192.168.1.20"
HOUR = 3600
BERLIN, LONDON = "+493023125100", "+442079460100"


def rule(gate, caller, callee=LINE, source=TRUNK, now=NOW + 60):
    return gate.screen(invite(caller, callee), source, now).rule


@pytest.mark.parametrize(
    ("settings", "emergencies", "others"),
    [
        ({}, "911 112 +1911 9911 91911 9-1-911 0911 0112 911%23", "1112 9112 1911 9999 8911 9115550143"),
        ({"region": "GB"}, "999 9999 9112 +44999 0044999", "1999 44999 9911"),
        ({"region": "DE"}, "110 0112 0110 +49112", "1112 49112 1100"),
        ({"region": "AU"}, "000 0000 +61000", "1000"),
        ({"outside_line": ["9"]}, "911 9911 91911 9112", "1911 0911"),
        ({"outside_line": ["8", "77"]}, "911 8911 81911 77911", "9911"),
        ({"outside_line": []}, "911 +1911", "9911"),
        ({"emergency_numbers": ["1911", "202 555 0191"]}, "1911 2025550191 912025550191", "1112"),
    ],
)
def test_only_an_emergency_call_opens_the_lines(settings, emergencies, others):
    for dialled in (emergencies + " " + others).split():
        gate = strict_gate(**settings)
        seen = rule(gate, "201", dialled, PHONE, NOW), rule(gate, "anonymous")
        expected = ("emergency", "emergency_line") if dialled in emergencies.split() else ("internal", None)
        assert seen == expected, dialled


def test_an_emergency_number_is_known_in_any_uri():
    assert strict_gate().screen(invite(uri="tel:911;phone-context=+1202"), TRUNK, NOW).rule == "emergency"
    gate = strict_gate()
    gate.note_outbound("201", "sip:9911@pbx.example.com", NOW)
    assert rule(gate, "anonymous") == "emergency_line"


def test_an_outside_line_prefix_is_digits():
    with pytest.raises(ValueError, match="such as 9 or 0"):
        Settings(outside_line=["nine"])


@pytest.mark.parametrize(("dialled", "expected"), [("911", "emergency_line"), ("4155550117", "dialled")])
def test_a_call_told_late_opens_the_rest_of_its_window_and_shortens_none(dialled, expected):
    gate = strict_gate(dialled_days=2 / 24)
    gate.note_outbound(LINE, dialled, NOW - 1.5 * HOUR)
    assert [rule(gate, "+14155550117", now=NOW + wait) for wait in (0, HOUR)] == [expected, None]
    gate.note_outbound(LINE, dialled, NOW + HOUR)
    gate.note_outbound(LINE, dialled, NOW - 5 * HOUR)
    assert [rule(gate, "+14155550117", now=NOW + n * HOUR) for n in (2.9, 3.1)] == [expected, None]


@pytest.mark.parametrize("phone", ["201", "line"])
@pytest.mark.parametrize(
    ("region", "line", "dialled", "back", "stranger"),
    [
        ("US", LINE, "914155550117", "+14155550117", "+14155550118"),
        ("US", LINE, "94155550117", "+14155550117", "+12025550117"),
        ("US", LINE, "9175550117", "+19175550117", "+12025550117"),
        ("US", LINE, "9011442079460117", "+442079460117", "+12079460117"),
        ("US", LINE, "*674155550117", "+14155550117", "+12025550117"),
        ("US", LINE, "5550117", "+12025550117", "+14155550117"),
        ("US", LINE, "95550117", "+12025550117", "+14155550117"),
        ("GB", LONDON, "902079460117", "02079460117", "02079460118"),
        ("GB", LONDON, "79460117", "02079460117", "02879460117"),
        ("DE", BERLIN, "004066969117", "04066969117", "03066969117"),
        ("DE", BERLIN, "23125117", "03023125117", "023125117"),
        ("DE", BERLIN, "023125117", "03023125117", "04023125117"),
        ("MX", "+525555550100", "5555550117", "+5215555550117", "+525555550118"),
    ],
)
def test_a_call_back_rings_however_it_was_dialled_even_after_a_restart(
    phone, region, line, dialled, back, stranger
):
    first, journal = strict_gate(region=region), []
    observe(first, dialled=lambda *call: journal.append(json.dumps(call)))
    rule(first, line if phone == "line" else phone, dialled, PHONE, NOW)
    replayed, restored = strict_gate(region=region), strict_gate(region=region)
    replayed.note_outbound(*json.loads(*journal))
    restored.restore(json.loads(json.dumps(first.dump())))
    for gate in (first, replayed, restored):
        assert (rule(gate, back, line), rule(gate, stranger, line)) == ("dialled", None)


def test_a_local_call_back_rings_when_the_line_is_known_only_as_an_extension():
    gate = strict_gate()
    gate.note_outbound("201", "555-0117", NOW)
    assert (rule(gate, "+12025550117", "201"), rule(gate, "+442075550117", "201")) == ("dialled", None)


def test_calls_from_a_gateway_on_the_lan_are_screened_and_earn_no_bypass():
    gate = strict_gate()
    for caller in ("+14155550117", "+14155550117", LINE, LINE):
        assert rule(gate, caller, source=PHONE) is None
