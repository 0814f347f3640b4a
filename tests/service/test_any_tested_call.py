"""Whatever happens in a tested call, its caller is connected, at voicemail, or gone for a good reason."""

import random
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rig.bench import bench
from tests.rig.phones import Phone, hear_each_other, wrong

STEPS = st.lists(
    st.one_of(
        st.tuples(st.sampled_from(["right", "right", "wrong", "stray"]), st.sampled_from(["event", "tone"])),
        st.tuples(st.just("wait"), st.sampled_from([0.1, 2, 4, 7])),
        st.tuples(st.just("offer"), st.sampled_from(["sendrecv", "sendonly", "inactive", "G.729", "none"])),
        st.tuples(st.sampled_from(["cancel", "listen", "listen"]), st.none()),
    ),
    max_size=6,
)
REFUSALS = st.lists(st.sampled_from([302, 401, 404, 486, 503, "silence", "no audio"]), max_size=2)


class Lossy(Phone):
    """A phone on a bad network: SIP is lost both ways and sent again, and so are parts of key presses."""

    chance, dice = 0, None

    def lost(self):
        return self.chance and self.dice.random() < self.chance

    def send(self, message):
        for _ in range(2):
            if self.lost():
                self.listen(0.5)
        return super().send(message)

    def read(self, ready):
        if ready is self.sip and self.lost() and ready.recv(65_535, 2).split()[0] in (b"INVITE", b"BYE"):
            ready.recv(65_535)
        else:
            super().read(ready)

    def _packet(self, kind, payload, timestamp):
        if kind == 0 or not self.lost():
            super()._packet(kind, payload, timestamp)


class Scene:
    def __init__(self, it, length, voicemail):
        self.it, self.caller, self.callee = it, it.caller, it.callee
        self.length, self.voicemail = length, voicemail
        self.code, self.pressed = "", []

    def hung_up_on(self):
        return any(message.method == "BYE" for message in self.caller.inbox)

    def put_through(self):
        return any(message.method == "INVITE" for message in self.callee.inbox)

    def listen(self, _):
        for _ in range(50):
            if len(self.caller.digits_heard()) >= self.length or self.put_through():
                return
            self.it.wait(0.2)

    def right(self, route):
        self.listen(route)
        self.press(self.caller.digits_heard()[-self.length :], route, "right")

    def wrong(self, route):
        self.listen(route)
        self.press(wrong(self.caller.digits_heard()[-self.length :]), route, "wrong")

    def stray(self, route):
        self.press(
            "21", route, "stray" if self.caller.digits_heard() or len(self.caller.heard) > 100 else "early"
        )

    def press(self, keys, route, kind):
        if kind != "early":
            self.pressed.append(kind if len(keys) == self.length else "stray")
            self.caller.heard.clear()
        self.caller.press(keys, route)

    def wait(self, seconds):
        self.it.wait(seconds)

    def offer(self, kind):
        caller = self.caller
        caller.inbox = [message for message in caller.inbox if message.method]
        if kind == "G.729":
            invite = caller.request("INVITE", caller.sdp("18"))
            caller.expect(488)
            kept = [header for header in invite.headers if header[0] in ("via", "from", "to", "call-id")]
            caller.send(
                invite.replace(method="ACK", headers=[*kept, ("cseq", f"{invite.cseq[0]} ACK")], body=b"")
            )
        else:
            caller.request("INVITE", b"" if kind == "none" else caller.sdp(direction=kind))
            caller.connected(caller.sdp() if kind == "none" else b"")

    def cancel(self, _):
        """Too late, as the call was answered at once."""
        self.caller.cancel(self.invite)

    def next_invite(self, seen):
        for _ in range(400):
            for message in self.callee.inbox:
                if message.method == "INVITE" and message.call_id not in seen:
                    seen.add(message.call_id)
                    self.callee.note_media(message)
                    return message
            if self.hung_up_on():
                return None
            self.it.wait(0.2)
        raise AssertionError("the caller was left waiting")

    def answer(self, refusals):
        """The INVITEs that were refused, and the one that was answered, if any came."""
        seen, refused = set(), []
        while (invite := self.next_invite(seen)) and len(refused) < len(refusals):
            refused.append((invite, how := refusals[len(refused)]))
            if how == "no audio":
                self.callee.reply(invite, 200, self.callee.sdp("18"))
            elif how != "silence":
                self.callee.send(
                    invite.reply(how, "No", [("contact", f"<sip:{len(seen)}-{invite.uri[4:]}>")], to_tag="no")
                )
        if invite:
            self.callee.reply(invite, 200, self.callee.sdp())
        return refused, invite


@settings(max_examples=50)
@given(
    STEPS,
    REFUSALS,
    st.sampled_from([1, 4]),
    st.booleans(),
    st.sampled_from([False, False, False, True]),
    st.integers(0, 5),
)
def test_every_caller_is_connected_at_voicemail_or_rightly_gone(
    steps, refusals, length, voicemail, leaves, seed
):
    options = {"screening.force": "press_digit" if length == 1 else "enter_code"}
    options |= {"sip.voicemail": "sip:vm-{callee}@pbx"} if voicemail else {}
    with TemporaryDirectory() as folder, bench(folder, options, Lossy) as it:
        scene = Scene(it, length, voicemail)
        for phone in (it.caller, it.callee):
            phone.chance, phone.dice = 0.3 * (seed > 1), random.Random(seed)
        scene.invite = it.caller.dial(it.port)
        it.caller.connected()
        for step, detail in steps:
            if not (scene.hung_up_on() or scene.put_through() or it.counts["tests_failed"]):
                getattr(scene, step)(detail)
        refused, taken = ([], None) if leaves else scene.answer(refusals)
        if taken:
            scene.offer("sendrecv")
            hear_each_other(it.caller, it.callee)
        if taken or leaves:
            it.caller.request("BYE")
        it.assert_nothing_is_left()

        [call] = it.calls()
        assert it.service.core.health.faults == 0 and call.answered is not None
        if "right" in scene.pressed[:1] and not leaves:
            assert call.passed is not False
        if call.passed is False:
            assert all("vm-" in invite.uri for invite in [taken, *dict(refused)] if invite)
        if not (taken or leaves):  # then nowhere was left to try
            tried_last = refused[-1][0].uri if refused else ""
            assert (
                "vm-" in tried_last if voicemail else call.passed is False or "was not reached" in call.reason
            )
            assert not refused or refused[-1][1] != 302
