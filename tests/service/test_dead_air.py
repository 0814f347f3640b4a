"""A call that is connected has audio both ways, wherever its RTP comes from and goes to."""

import pytest

from spitguard.media.peer import Peer
from spitguard.media.tones import chord, silence
from tests.rig.phones import hear_each_other, wrong

VOICEMAIL = {"sip.voicemail": "sip:vm-{callee}@pbx"}


def passes(it, trying=True):
    it.caller.dial(it.port)
    it.caller.connected()
    it.caller.press(it.caller.hear_digits(1))
    invite = it.callee.expect("INVITE")
    if trying:
        it.callee.send(invite.reply(100, "Trying"))
    it.wait(1.6)  # for "connecting" to be said
    return invite


def dial_with_audio_at(it, far_end):
    it.caller.dial(it.port, body=far_end.sdp())
    it.caller.connected()
    far_end.media = it.caller.media


@pytest.mark.parametrize("packets_first", [0, 4])
def test_a_far_end_that_waits_for_rtp_or_suppresses_silence_gets_all_of_the_callee(quick_line, packets_first):
    it = quick_line()
    far_end = it.phone("127.0.0.2")
    dial_with_audio_at(it, far_end)
    far_end.say(silence(0.02 * packets_first))
    it.callee.pick_up()
    it.callee.expect("ACK")
    assert len(far_end.heard) <= 3 * packets_first
    far_end.heard.clear()
    it.callee.say(chord([900], 5, 8000))
    assert len(far_end.heard) == 250
    hear_each_other(far_end, it.callee)
    assert "media_peers" in it.calls()[0].reason


@pytest.mark.parametrize("named", ["127.0.0.1", "127.0.0.2"])
def test_rtp_from_a_third_address_is_not_judged_and_is_relayed(quick_line, named):
    it = quick_line()
    far_end = it.phone(named)
    far_end.send_from("127.0.0.3")
    dial_with_audio_at(it, far_end)
    far_end.say(silence(1))
    it.callee.pick_up()
    it.callee.expect("ACK")
    hear_each_other(far_end, it.callee)
    it.caller.hang_up(it.callee)
    assert it.calls()[0].passed is None


def test_a_callee_behind_nat_is_heard_and_hears(quick_line):
    it = quick_line()
    it.callee.reply(passes(it), 200, it.behind_nat(it.callee))
    it.callee.expect("ACK")
    hear_each_other(it.caller, it.callee)


def test_a_caller_at_voicemail_hears_all_of_it(quick_line):
    it = quick_line(VOICEMAIL)
    far_end = it.phone("127.0.0.2")
    dial_with_audio_at(it, far_end)
    for _ in range(2):
        far_end.press(wrong(far_end.hear_digits(1, humming=True)))
    assert "vm-" in it.callee.pick_up().uri
    it.wait(60)  # longer than the packets that it sent would pay for
    far_end.heard.clear()
    it.callee.say(chord([900], 3, 8000))
    assert len(far_end.heard) >= 150 and far_end.loudest() == 900


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2"])
def test_a_caller_who_sends_from_one_port_and_listens_on_another_can_pass(quick_line, host):
    it = quick_line()
    far_end = it.phone(host)
    far_end.send_from(host)
    dial_with_audio_at(it, far_end)
    far_end.press(far_end.hear_digits(1, humming=True))
    it.callee.pick_up()
    it.callee.expect("ACK")
    hear_each_other(far_end, it.callee)
    it.caller.hang_up(it.callee)
    assert it.calls()[0].passed is True


def test_a_caller_whose_audio_moves_to_another_host_is_followed(quick_line):
    it = quick_line()
    it.callee.reply(passes(it), 200, it.callee.sdp())
    moved = it.phone("127.0.0.2")
    it.caller.request("INVITE", moved.sdp())
    it.caller.connected()
    moved.media = it.caller.media
    hear_each_other(moved, it.callee)


def test_a_third_party_that_a_caller_names_gets_nothing_and_a_stranger_cannot_cut_in(quick_line):
    it = quick_line()
    victim, stranger = it.phone("127.0.0.2"), it.phone("127.0.0.3")
    dial_with_audio_at(it, victim)
    it.caller.press(it.caller.hear_digits(1, humming=True))
    it.callee.pick_up()
    it.callee.expect("ACK")
    hear_each_other(it.caller, it.callee)
    stranger.media = it.caller.media
    stranger.say(chord([500], 0.6, 8000))
    hear_each_other(it.caller, it.callee)
    assert victim.heard == stranger.heard == []


def test_a_private_address_behind_nat_is_sent_nothing():
    peer, public = Peer(lambda host: host == "9.9.9.9", believed=False), ("9.9.9.9", 7000)
    peer.name(("192.168.1.20", 4000))
    assert [peer.admits(public) for _ in range(3)] == [False, False, True]
    assert peer.relay_to == peer.play_to() == (public,)


def test_ringback_goes_on_until_there_is_early_media_to_hear_and_resumes_after_it(quick_line):
    def pitches(seconds):
        found = set()
        for _ in range(seconds * 2):
            it.callee.say(silence(0.5))
            found.add(it.caller.loudest())
        return found

    it = quick_line()
    invite = passes(it)
    it.callee.reply(invite, 183, it.callee.sdp())
    it.wait(0.5)
    assert it.caller.loudest() in (440, 480)
    assert pitches(7) & {440, 480}
    it.callee.say(chord([900], 7, 8000))
    assert it.caller.loudest() == 900
    assert pitches(12) & {440, 480}


def test_of_forked_answers_the_caller_hears_the_one_that_picks_up(quick_line):
    it = quick_line()
    invite, early = passes(it), it.phone()
    early.media = it.callee.media
    it.callee.reply(invite, 183, early.sdp(), tag="early")
    early.say(chord([500], 0.4, 8000))
    assert it.caller.loudest() == 500
    it.callee.reply(invite, 200, it.behind_nat(it.callee))
    early.say(chord([500], 0.2, 8000))
    it.callee.say(silence(1.1))
    hear_each_other(it.caller, it.callee)
