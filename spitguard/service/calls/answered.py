"""A call that is answered here and run by a script. Its audio ends here, or is relayed to a callee."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Literal, Protocol

from spitguard.screening.decision import Decision
from spitguard.service.calls.audio import Audio, relay
from spitguard.service.calls.audio_pool import AudioPool
from spitguard.service.calls.call import Call, UserAgent, carried
from spitguard.sip.endpoint import ALLOW
from spitguard.sip.legs import Leg
from spitguard.sip.message import Header, Message
from spitguard.sip.sdp import SdpError, is_fax, sdp_of
from spitguard.sip.transactions import ServerTransaction

SDP = ("content-type", "application/sdp")
_OURS_TO_SAY = ("content-", "mime-version", "session-expires", "min-se", "supported", "require")


class MediaAgent(UserAgent, Protocol):
    pool: AudioPool
    testing: set["AnsweredCall"]
    """Calls that have yet to dial, and so may need one more RTP port."""


class AnsweredCall(Call):
    def __init__(
        self,
        agent: MediaAgent,
        transaction: ServerTransaction,
        decision: Decision,
        audio: Audio,
        onward_headers: Callable[[], list[Header]],
    ) -> None:
        """`onward_headers` gives what each INVITE to the next hop must carry."""
        super().__init__(agent, transaction, decision.id)
        self.agent, self.decision, self.audio = agent, decision, audio
        self.negotiated = asyncio.Event()
        """Set once the caller's SDP has come, which for a late offer is in the ACK."""
        self._onward_headers = onward_headers
        self._audio: dict[Leg, Audio] = {self.caller: audio}
        self._owes_answer: set[Leg] = set()
        self._relaying = True
        self._script: asyncio.Task[None] | None = None

    def start(self, answer: bytes | None, script: Callable[["AnsweredCall"], Awaitable[None]]) -> None:
        """Answer, and hang up when `script` ends. `answer` is to the caller's offer, if they made one."""
        if answer is None:
            self._owes_answer.add(self.caller)
        else:
            self.negotiated.set()
        sdp = answer or self.audio.negotiation.offer()
        self.caller.answer(200, None, [SDP, ALLOW, *_session_timer(self.caller.invite)], sdp)
        self.agent.testing.add(self)
        self._script = self._loop.create_task(self._run(script))

    def ring(self, uri: str, extra: list[Header], on_response: Callable[[Message], None]) -> None:
        """Dial `uri` with our own audio, in place of any earlier callee. Its answer connects the call."""
        self.drop_callee()
        self.agent.testing.discard(self)
        hop = self.agent.next_hop.hop
        host = self.agent.endpoint.table.transport.address(hop)[0]
        theirs = self.agent.pool.open(host, hop.host, trusted=True)

        def take(response: Message) -> None:
            assert response.status and self.callee
            if response.status < 300:
                self._accept(self.callee, response)
                if theirs.negotiated:
                    relay(self.audio, theirs)
            if 200 <= response.status < 300:
                self.callee.acknowledge()
                if theirs.negotiated:
                    self.audio.ring(False)
                    self._answered_at = self._loop.time()
            on_response(response)

        kept = [header for header in carried(self.caller.invite) if not header[0].startswith(_OURS_TO_SAY)]
        headers = [*extra, *kept, *self._onward_headers(), SDP]
        try:
            self._audio[self.dial(uri, headers, theirs.negotiation.offer(), take)] = theirs
        except Exception:
            theirs.close()
            raise
        self.audio.ring()

    def drop_callee(self) -> None:
        self.audio.ring(False)
        if callee := self.callee:
            self.callee = None
            callee.hang_up()
            if theirs := self._audio.pop(callee, None):
                theirs.close()

    @property
    def connected(self) -> bool:
        return self._answered_at is not None

    @property
    def idle_seconds(self) -> float:
        """How long neither side has sent audio through us, while it should."""
        return min(audio.idle_seconds for audio in self._audio.values()) if self._relaying else 0.0

    def end(
        self,
        by: Literal["caller", "callee"] | None = None,
        unwanted: bool = False,
        headers: Iterable[Header] = (),
    ) -> None:
        if self.passed is False and self._decision_id:  # in mid-test
            if doubt := by and self.audio.doubt:
                self.agent.core.not_tested(self.decision, doubt)
            if doubt or not by:  # being cut off by us or by the network says nothing of the caller
                self.passed = None
        self.agent.testing.discard(self)
        if self._script and self._script is not asyncio.current_task():
            self._script.cancel()
        self._script = None
        self._close_audio()
        super().end(by, unwanted, headers)

    def on_request(self, leg: Leg, transaction: ServerTransaction) -> None:
        request = transaction.request
        if self._relaying and request.method in ("INVITE", "UPDATE"):
            self._renegotiate(leg, transaction)
        elif self.connected:
            super().on_request(leg, transaction)
        else:
            if request.method == "INFO":
                self._audio[leg].info(request.get("content-type"), request.body)
            leg.respond(transaction, 200 if request.method in ("INFO", "OPTIONS") else 403)

    def on_ack(self, leg: Leg, ack: Message) -> None:
        if leg in self._owes_answer:
            self._owes_answer.discard(leg)
            self._accept(leg, ack)
        else:
            super().on_ack(leg, ack)
        self.negotiated.set()

    async def _run(self, script: Callable[["AnsweredCall"], Awaitable[None]]) -> None:
        try:
            await script(self)
        except asyncio.CancelledError:
            return  # a task that ends cancelled keeps its frames, and so this call, until a full collection
        except Exception:
            self.agent.core.health.fault("a tested call")
        self.end()

    def _renegotiate(self, leg: Leg, transaction: ServerTransaction) -> None:
        """Hold, a move or a session refresh concerns this leg alone, since the audio passes through us.

        What we cannot carry, such as T.38, is offered to the other leg.
        """
        request, audio = transaction.request, self._audio[leg]
        offer = sdp_of(request.get("content-type"), request.body)
        sdp = None
        if offer and is_fax(offer):
            audio.on_doubt("it is a fax")
        elif offer:
            with suppress(SdpError):
                sdp = audio.answer(offer)
        elif request.method == "INVITE":
            sdp = audio.negotiation.offer()
            self._owes_answer.add(leg)
        else:
            sdp = b""
        if sdp is not None:
            leg.respond(transaction, 200, None, [*[SDP] * bool(sdp), *_session_timer(request)], sdp)
        elif self.connected:
            super().on_request(leg, transaction)
        else:
            leg.respond(transaction, 488)

    def _body_for(self, leg: Leg, message: Message, answering: Message | None = None) -> bytes:
        """Once the two sides agree on a session between themselves, the media leave us for good."""
        sdp = sdp_of(message.get("content-type"), message.body)
        if sdp != message.body or message.cseq[1] not in ("INVITE", "UPDATE", "ACK"):
            return message.body
        if message.status and 200 <= message.status < 300:
            self._relaying = False
            self._close_audio()
        return self._audio[leg].negotiation.forward(sdp, answering.body if answering else b"")

    def _accept(self, leg: Leg, message: Message) -> None:
        """An answer that cannot be used leaves the leg's audio as it was, which may be not negotiated."""
        with suppress(SdpError):
            if answer := sdp_of(message.get("content-type"), message.body):
                self._audio[leg].accept(answer)

    def _close_audio(self) -> None:
        for audio in self._audio.values():
            audio.close()


def _session_timer(request: Message) -> list[Header]:
    """Agree to a session timer that the other side will refresh (RFC 4028 section 9)."""
    interval, _, parameters = (request.get("session-expires") or "").partition(";")
    can = "timer" in request.items("supported") + request.items("require")
    if not (can and interval.strip().isdigit()) or "uas" in parameters.lower():
        return []
    return [("session-expires", f"{interval.strip()};refresher=uac"), ("require", "timer")]
