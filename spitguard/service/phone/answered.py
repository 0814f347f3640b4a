"""A call that is answered here, tested, and then joined to the callee with its audio relayed."""

import asyncio
import logging
from typing import Any, Protocol

from spitguard.bandit.policy import Outcome
from spitguard.media.clip import Clip
from spitguard.media.tones import busy
from spitguard.screening.decision import Decision
from spitguard.service.phone.audio import Audio, relay
from spitguard.service.phone.audio_pool import AudioPool
from spitguard.service.phone.calls import Call, Exchange, carried
from spitguard.service.phone.challenge import challenge
from spitguard.sip.address import parse_uri
from spitguard.sip.endpoint import ALLOW
from spitguard.sip.legs import Leg
from spitguard.sip.message import Header, Message
from spitguard.sip.sdp import SdpError, sdp_of
from spitguard.sip.transactions import ServerTransaction

log = logging.getLogger(__name__)

RING_SECONDS = 180
SILENT_SECONDS = 1800
"""A relayed call in which neither side has sent audio for this long has lost its BYE."""
_SDP = ("content-type", "application/sdp")
_OURS_TO_SAY = ("content-", "mime-version", "session-expires", "min-se", "supported", "require")
_BUSY = Clip(busy())


class Examiner(Exchange, Protocol):
    pool: AudioPool
    testing: set["TestedCall"]
    """Calls that have yet to dial, and so may need one more RTP port."""

    def not_tested(self, decision: Decision, why: str) -> None: ...


class TestedCall(Call):
    def __init__(
        self, exchange: Examiner, transaction: ServerTransaction, decision: Decision, audio: Audio
    ) -> None:
        super().__init__(exchange, transaction, decision.id)
        self._examiner, self._decision = exchange, decision
        self._audio: dict[Leg, Audio] = {self._caller: audio}
        self._owes_answer: set[Leg] = set()
        self._final: asyncio.Future[Message] = self._loop.create_future()
        self._acknowledged = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def start(self, answer: bytes | None, uri: str, mark: list[Header]) -> None:
        """`answer` is to the caller's offer, and None if they made none."""
        caller = self._caller
        if answer is None:
            self._owes_answer.add(caller)
        sdp = answer or self._audio[caller].offer()
        caller.answer(200, None, [_SDP, ALLOW, *_session_timer(caller.invite)], sdp)
        self._examiner.testing.add(self)
        self._task = self._loop.create_task(self._run(uri, mark))

    async def _run(self, uri: str, mark: list[Header]) -> None:
        try:
            await self._test_and_connect(uri, mark)
        except Exception:
            log.exception("a tested call was lost to a fault")
        self.end()

    async def _test_and_connect(self, uri: str, mark: list[Header]) -> None:
        audio, prompts, settings = (
            self._audio[self._caller],
            self._examiner.pool.prompts,
            self._exchange.settings,
        )
        if self._owes_answer:
            await self._acknowledged.wait()
        self._passed = False  # so it stays for a caller who hangs up on the test
        if await challenge(audio, prompts, self._decision.action, settings.key_seconds):
            self._passed = True
            audio.confirm()
            await audio.play(prompts["passed"])
        elif doubt := audio.doubt:
            self._passed = None
            self._examiner.not_tested(self._decision, doubt)
        else:
            self._report(Outcome(passed=False))
            await audio.play(prompts["voicemail" if settings.voicemail else "failed"])
            if not settings.voicemail:
                return
            mark = [*mark, ("diversion", f"<{uri.partition('>')[0]}>;reason=deflection")]
            uri = settings.voicemail.replace("{callee}", parse_uri(uri).userinfo.partition(";")[0])
        await self._connect(audio, uri, mark)

    async def _connect(self, audio: Audio, uri: str, extra: list[Header]) -> None:
        hop = self._exchange.next_hop
        self._examiner.testing.discard(self)
        theirs = self._examiner.pool.open(
            self._exchange.endpoint.table.wire.address(hop)[0], hop.host, trusted=True
        )
        headers = [
            header for header in carried(self._caller.invite) if not header[0].startswith(_OURS_TO_SAY)
        ]
        self._dial(uri, [*headers, *extra, _SDP], theirs.offer())
        assert self._callee
        self._audio[self._callee] = theirs
        audio.ring()
        await asyncio.wait([self._final], timeout=RING_SECONDS)
        if self._answered_at is None:
            refused = self._final.done() and self._final.result().status == 607
            self._callee.hang_up()
            self._report(Outcome(self._passed, unwanted=refused))
            await audio.play(_BUSY)
            return
        while (quiet := min(audio.idle_seconds, theirs.idle_seconds)) < SILENT_SECONDS:
            await asyncio.sleep(SILENT_SECONDS - quiet)

    def end(self, *cause: Any, **details: Any) -> None:
        if not (cause and cause[0]) and self._passed is False:
            self._passed = None  # cut off by us or by the network, which says nothing of the caller
        self._examiner.testing.discard(self)
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()
        self._task = None  # a cancelled task holds this call, and the cycle would wait for a full collection
        for audio in self._audio.values():
            audio.close()
        super().end(*cause, **details)

    def on_end(self, leg: Leg, cause: Message | None) -> None:
        audio = self._audio[self._caller]
        if self._passed is False and (doubt := audio.doubt) and not self._reported:
            self._passed = None
            self._examiner.not_tested(self._decision, doubt)
        super().on_end(leg, cause)

    def on_request(self, leg: Leg, transaction: ServerTransaction) -> None:
        request, audio, other = transaction.request, self._audio[leg], self._other(leg)
        if request.method in ("INVITE", "UPDATE"):
            self._renegotiate(leg, transaction)
        elif other and other.established:
            super().on_request(leg, transaction)
        else:
            if request.method == "INFO":
                audio.info(request.get("content-type"), request.body)
            leg.respond(transaction, 200 if request.method in ("INFO", "OPTIONS") else 405, None, [ALLOW])

    def on_ack(self, leg: Leg, ack: Message) -> None:
        if leg in self._owes_answer:
            self._owes_answer.discard(leg)
            self._accept(leg, ack)
        self._acknowledged.set()

    def _renegotiate(self, leg: Leg, transaction: ServerTransaction) -> None:
        """Hold, a move or a session refresh concerns this leg alone, since the audio passes through us."""
        request, audio = transaction.request, self._audio[leg]
        try:
            if offer := sdp_of(request.get("content-type"), request.body):
                sdp = audio.answer(offer)
            elif request.method == "INVITE":
                sdp = audio.offer()
                self._owes_answer.add(leg)
            else:
                sdp = b""
        except SdpError:
            leg.respond(transaction, 488)
        else:
            leg.respond(transaction, 200, None, [*[_SDP] * bool(sdp), *_session_timer(request)], sdp)

    def _on_response(self, response: Message) -> None:
        assert response.status and self._callee
        if response.status < 300 and self._accept(self._callee, response):
            relay(self._audio[self._caller], self._audio[self._callee])
        if 200 <= response.status < 300:
            self._callee.acknowledge()
            self._answered_at = self._loop.time()
        if response.status >= 200:
            self._final.set_result(response)

    def _accept(self, leg: Leg, message: Message) -> bool:
        try:
            if answer := sdp_of(message.get("content-type"), message.body):
                self._audio[leg].accept(answer)
        except SdpError as error:
            log.warning("a tested call may have no audio: %s", error)
            return False
        return answer is not None


def _session_timer(request: Message) -> list[Header]:
    """Agree to a session timer that the other side will refresh (RFC 4028 section 9)."""
    interval, _, parameters = (request.get("session-expires") or "").partition(";")
    can = "timer" in request.items("supported") + request.items("require")
    if not (can and interval.strip().isdigit()) or "uas" in parameters.lower():
        return []
    return [("session-expires", f"{interval.strip()};refresher=uac"), ("require", "timer")]
