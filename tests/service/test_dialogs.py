"""Forks, reliable ringing, extensions and transfers work as they would have without us."""

import pytest

from spitguard.sip.dialog import tag_of
from spitguard.sip.message import Message
from tests.rig.phones import hear_each_other
from tests.service.test_dead_air import passes

UNTESTED = {"screening.force": "allow"}


def talking(quick_line, tested):
    it = quick_line(None if tested else UNTESTED)
    if tested:
        it.callee.reply(passes(it), 200, it.callee.sdp())
    else:
        it.caller.dial(it.port)
        it.callee.pick_up()
        it.caller.connected()
    it.callee.expect("ACK")
    return it


def prack(phone, response, body=b""):
    phone.dialog["to"] = response.get("to")
    phone.request("PRACK", body, [("rack", f"{response.get('rseq')} {response.get('cseq')}")])


def test_each_fork_reaches_the_caller_under_a_tag_of_its_own(quick_line):
    it = quick_line(UNTESTED)
    it.caller.dial(it.port)
    invite, early = it.callee.expect("INVITE"), it.phone()
    it.callee.reply(invite, 183, early.sdp(), tag="early")
    it.callee.reply(invite, 180)
    it.callee.reply(invite, 200, it.callee.sdp())
    tags = [
        tag_of(one.get("to")) for one in (it.caller.expect(183), it.caller.expect(180), it.caller.connected())
    ]
    assert tags[0] != tags[1] == tags[2]
    it.callee.expect("ACK")
    hear_each_other(it.caller, it.callee)
    assert tag_of(it.callee.hang_up(it.caller).get("from")) == tags[2]
    it.assert_nothing_is_left()


def test_a_caller_that_requires_100rel_gets_each_provisional_response_in_turn(quick_line):
    it = quick_line(UNTESTED)
    it.caller.dial(it.port, headers=[("require", "100rel")])
    invite = it.callee.expect("INVITE")
    it.callee.reply(invite, 183, sdp := it.callee.sdp())
    it.callee.reply(invite, 180)
    prack(it.caller, progress := it.caller.expect(183))
    it.caller.expect(200, "PRACK")
    prack(it.caller, ringing := it.caller.expect(180))
    it.caller.expect(200, "PRACK")
    assert (progress.body, progress.get("rseq"), ringing.get("rseq")) == (sdp, "1", "2")
    it.wait(5)
    assert [message.status for message in it.caller.inbox] == [100]


@pytest.mark.parametrize("shadow", [True, False])
def test_preconditions_are_met_end_to_end(quick_line, shadow):
    it = quick_line({"shadow": shadow})
    it.caller.dial(it.port, headers=[("require", "precondition"), ("supported", "100rel")])
    invite = it.callee.expect("INVITE")
    assert (invite.get("require"), invite.get("supported")) == ("precondition", "100rel")
    for _ in range(2):
        it.callee.reply(invite, 183, it.callee.sdp(), [("require", "100rel, precondition"), ("rseq", "77")])
    prack(it.caller, progress := it.caller.expect(183))
    assert progress.items("require") == ["100rel", "precondition"]
    it.callee.reply(passed_on := it.callee.expect("PRACK"))
    assert (passed_on.get("rack"), tag_of(passed_on.get("to"))) == (f"77 {invite.get('cseq')}", "callee")
    it.caller.expect(200, "PRACK")
    for one, other in ((it.caller, it.callee), (it.callee, it.caller)):
        one.request("UPDATE", offer := one.sdp())
        other.reply(update := other.expect("UPDATE"), 200, answer := other.sdp())
        assert (update.body, one.expect(200, "UPDATE").body) == (offer, answer)
    it.callee.reply(invite, 200)
    it.caller.connected()
    it.caller.hang_up(it.callee)
    assert not [message for message in it.caller.inbox if message.status == 183]


def test_in_shadow_mode_a_from_that_cannot_be_read_still_rings(quick_line):
    it = quick_line({"shadow": True})
    it.caller.dial(it.port, caller="2025550143@host:> <")
    it.callee.pick_up()
    it.caller.connected()
    assert it.callee.hang_up(it.caller).method == "BYE"


@pytest.mark.parametrize("tested", [True, False])
def test_a_failed_transfer_leaves_the_call_up(quick_line, tested):
    it = talking(quick_line, tested)
    for _ in range(3):
        it.callee.request("OPTIONS", sequence=40)
    refer = it.callee.request("REFER", headers=[("refer-to", "<sip:201@pbx>")], sequence=41)
    it.caller.reply(passed_on := it.caller.expect("REFER"), 202)
    it.caller.request("NOTIFY", b"SIP/2.0 486 Busy", [("event", f"refer;id={passed_on.cseq[0]}")])
    it.callee.reply(notify := it.callee.expect("NOTIFY"), 481)
    it.caller.expect(481, "NOTIFY")
    assert notify.get("event") == f"refer;id={refer.cseq[0]}"
    hear_each_other(it.caller, it.callee)
    assert it.calls()[0].answered is None
    it.caller.request("OPTIONS")
    it.callee.expect("OPTIONS")


def test_allow_names_the_methods_of_a_transfer(quick_line):
    it = quick_line()
    assert {"REFER", "NOTIFY"} <= set(passes(it).items("allow"))


@pytest.mark.parametrize("tested", [True, False])
def test_replaces_is_not_tested_and_names_the_dialog_that_the_callee_knows(quick_line, tested):
    def name_of(dialog, to="to", sender="from"):
        return f"{dialog['id']};to-tag={tag_of(dialog[to])};from-tag={tag_of(dialog[sender])}"

    it = talking(quick_line, tested)
    third, expected = it.phone(), name_of(it.callee.dialog, "from", "to")
    third.dial(it.port, caller="+12025550177", headers=[("replaces", name_of(it.caller.dialog))])
    assert it.callee.pick_up().all("replaces") == [expected]
    third.connected()
    hear_each_other(third, it.callee)


def test_a_made_up_replaces_is_for_the_callee_to_refuse_and_lifts_no_block(quick_line):
    it = quick_line({"screening.block": ["+12025550177"]})
    replaces = "replaces", "x;to-tag=1;from-tag=2"
    it.caller.dial(it.port, headers=[replaces])
    it.callee.reply(invite := it.callee.expect("INVITE"), 481)
    assert (invite.get("replaces"), invite.get("require")) == (replaces[1], "replaces")
    it.caller.expect(481)
    it.caller.dial(it.port, caller="+12025550177", headers=[replaces])
    it.caller.expect(603)


@pytest.mark.parametrize("settings", [None, UNTESTED])
def test_one_invite_on_two_branches_is_one_call(quick_line, settings):
    it = quick_line(settings)
    sent = it.caller.dial(it.port)
    it.caller.send(
        Message.request("INVITE", sent.uri, [(n, v + "b" * (n == "via")) for n, v in sent.headers], sent.body)
    )
    assert it.caller.expect(482).get("via") == sent.get("via") + "b"
    assert len(it.service.parts["sip"].calls) == len(it.calls()) == 1
