"""What people really press does not use up their tries, and what is no test of a person rings."""

import numpy as np
import pytest

from spitguard.media.tones import chord, silence
from spitguard.service.calls import audio, audio_pool, flow
from tests.rig.phones import hear_each_other, wrong

T38 = b"v=0\r\no=fax 9 9 IN IP4 127.0.0.1\r\ns=-\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=image %d udptl t38\r\n"


def answered(quick_line, settings=None):
    it = quick_line(settings)
    it.caller.dial(it.port)
    it.answer = it.caller.connected()
    return it


def result(it):
    it.invite = it.callee.pick_up()
    it.callee.expect("ACK")
    hear_each_other(it.caller, it.callee)
    it.caller.hang_up(it.callee)
    return it.calls()[0]


def test_an_extension_dialled_before_the_digit_is_spoken_costs_no_try(quick_line):
    it = answered(quick_line)
    it.caller.press("21")
    it.caller.press(wrong(it.caller.hear_digits(1)))
    it.caller.press(it.caller.hear_digits(1))
    assert result(it).passed


@pytest.mark.parametrize("route", ["event", "tone", "info"])
def test_a_doubled_digit_counts_once(quick_line, route):
    it = answered(quick_line, {"screening.force": "enter_code"})
    code = it.caller.hear_digits(4)
    it.caller.press(code[:2] + code[1:], route)
    assert result(it).passed


def test_keys_left_over_from_a_wrong_code_do_not_spoil_the_next(quick_line):
    it = answered(quick_line, {"screening.force": "enter_code"})
    it.caller.press(wrong(it.caller.hear_digits(4)) + "12345")
    it.caller.press(it.caller.hear_digits(4))
    assert result(it).passed


@pytest.mark.parametrize("tries", [1, 2])
def test_the_right_digit_counts_when_it_is_late(quick_line, tries):
    it = answered(quick_line)
    digit = [it.caller.hear_digits(1) for _ in range(tries)][-1]
    it.wait(6.5)
    it.caller.press(digit)
    assert result(it).passed


def test_trying_every_key_in_turn_gives_one_guess_a_try(quick_line):
    it = answered(quick_line)
    for _ in range(2):
        digit = it.caller.hear_digits(1)
        it.caller.press(wrong(digit) + digit)
    it.caller.expect("BYE")
    assert (it.calls()[0].passed, it.callee.inbox) == (False, [])


@pytest.mark.parametrize(("pitch", "starter"), [(1100, "callee"), (1065, "caller"), (1135, "callee")])
def test_a_fax_rings_and_goes_over_to_t38(quick_line, pitch, starter):
    it = answered(quick_line)
    it.caller.say(np.concatenate([silence(1), chord([pitch], 0.45, 3000), silence(0.2)]))
    invite = it.callee.pick_up()
    it.callee.expect("ACK")
    hear_each_other(it.caller, it.callee)
    ours = {it.caller: it.answer.body, it.callee: invite.body}
    one, other = (it.callee, it.caller) if starter == "callee" else (it.caller, it.callee)
    one.request("INVITE", T38 % 4000)
    other.reply(offer := other.expect("INVITE"), 200, T38 % 5000)
    answer = one.connected()
    other.expect("ACK")
    for phone, message, port in ((other, offer, 4000), (one, answer, 5000)):
        before, after = (sdp.splitlines()[1].split() for sdp in (ours[phone], message.body))
        assert b"m=image %d" % port in message.body
        assert (after[1], int(after[2])) == (before[1], int(before[2]) + 1)
    one.request("INVITE", one.sdp())
    other.reply(other.expect("INVITE"), 200, other.sdp())
    one.connected()
    hear_each_other(one, other)
    one.hang_up(other)
    [call] = it.calls()
    assert call.passed is None and "fax" in call.reason


def test_a_fax_that_asks_for_t38_rings_and_a_refusal_of_t38_leaves_the_audio(quick_line):
    it = answered(quick_line)
    it.caller.request("INVITE", T38 % 4000)
    it.caller.expect(488)
    it.callee.pick_up()
    it.callee.expect("ACK")
    it.caller.request("INVITE", T38 % 4000)
    it.callee.reply(it.callee.expect("INVITE"), 488)
    it.wait(0.1)
    hear_each_other(it.caller, it.callee)


def test_a_short_beep_is_no_fax(quick_line):
    it = answered(quick_line)
    it.caller.say(np.concatenate([chord([1100], 0.2, 3000), silence(0.3), chord([1000], 1, 3000)]))
    it.caller.expect("BYE")
    assert it.callee.inbox == []


@pytest.mark.parametrize(
    ("owner", "name"),
    [(flow, "challenge"), (audio_pool, "find_tones"), (audio.Audio, "tick"), (audio.Audio, "check_reach")],
)
def test_a_fault_in_a_test_connects_the_call_and_is_counted(quick_line, monkeypatch, owner, name):
    def fail_once(*_):
        monkeypatch.undo()
        raise TypeError("a bug")

    it = quick_line()
    monkeypatch.setattr(owner, name, fail_once)
    it.caller.dial(it.port)
    it.callee.pick_up()
    it.caller.connected()
    it.callee.expect("ACK")
    hear_each_other(it.caller, it.callee)
    assert it.service.core.health.faults == 1 and "fault" in it.calls()[0].reason
