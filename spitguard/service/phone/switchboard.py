"""Takes each call that comes over SIP, and rejects it, tests it or puts it through."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from spitguard.bandit.policy import Action, Outcome
from spitguard.screening.decision import Decision
from spitguard.screening.rules import rejection
from spitguard.service.addresses import split_address
from spitguard.service.desk import Desk
from spitguard.service.marks import MARK_HEADER, Marks
from spitguard.service.phone.audio_pool import AudioPool
from spitguard.service.phone.calls import Call
from spitguard.service.phone.settings import SipSettings
from spitguard.service.phone.sockets import Sockets
from spitguard.service.phone.tested import TestedCall
from spitguard.sip.address import host_port, parse_uri
from spitguard.sip.endpoint import Endpoint
from spitguard.sip.link import Hop
from spitguard.sip.message import Header, SipError
from spitguard.sip.sdp import SdpError, sdp_of
from spitguard.sip.transactions import ServerTransaction

log = logging.getLogger(__name__)

_GOODBYE_SECONDS = 2


class Switchboard:
    def __init__(self, settings: SipSettings, desk: Desk, pool: AudioPool, marks: Marks | None) -> None:
        """`marks` is given when Kamailio hands calls over."""
        assert settings.next_hop
        self.settings, self.pool = settings, pool
        self.next_hop = Hop(settings.next_hop_transport.upper(), *resolve(settings.next_hop))
        self.calls: set[Call] = set()
        self.testing: set[TestedCall] = set()
        self.draining = False
        self._desk, self._marks = desk, marks
        self.sockets = Sockets([*settings.peers, self.next_hop.host], settings.max_connections, desk.counts)
        self.endpoint = Endpoint(self.sockets, asyncio.get_running_loop(), self._take)
        self.endpoint.busy = lambda: self.draining or len(self.calls) >= settings.max_calls
        self.sockets.on_message, self.sockets.on_unreachable = self._receive, self.endpoint.unreachable

    @property
    def uri(self) -> str:
        """Where the next hop reaches us."""
        return f"sip:{host_port(*self.sockets.address(self.next_hop))}"

    def report(self, decision_id: str, outcome: Outcome) -> None:
        self._desk.report(decision_id, outcome)

    def not_tested(self, decision: Decision, why: str) -> None:
        self._desk.not_tested(decision, why)

    def why_no_test(self) -> str | None:
        if self.endpoint.busy():
            return "the service is stopping" if self.draining else "sip.max_calls were open"
        if len(self.testing) >= self.settings.max_tests:
            return "sip.max_tests were in progress"
        return "audio.rtp_ports were used up" if self.pool.free < len(self.testing) + 2 else None

    def _receive(self, data: bytes, source: Hop) -> None:
        try:
            self.endpoint.receive(data, source)
        except SipError:
            self._desk.counts["sip_malformed"] += 1
        except Exception:
            self._desk.counts["sip_faults"] += 1
            if self._desk.counts["sip_faults"].bit_count() == 1:
                log.exception("fault %d in handling SIP", self._desk.counts["sip_faults"])

    def _take(self, transaction: ServerTransaction) -> None:
        invite = transaction.request
        if self._marks and (mark := invite.get(MARK_HEADER)):
            # Kamailio lets a call ring if it is refused here, so no untested call need pass through us.
            decision = self._marks.redeem(mark)
            if not (decision and self._test(transaction, decision, invite.uri, [(MARK_HEADER, mark)])):
                transaction.respond(488 if decision else 403)
            return
        called = parse_uri(invite.uri)
        user = called.userinfo + called.tail * (called.scheme == "tel")
        onward = f"sip:{user}{'@' * bool(user)}{host_port(self.next_hop.host, self.next_hop.port)}"
        uri = invite.uri if called.scheme == "urn" else onward + ";user=phone" * ("user=phone" in called.tail)
        decision = self._desk.gate.screen(invite, transaction.hop.host)
        action = self._desk.action_for(decision)
        if action is Action.REJECT:
            transaction.respond(*rejection(self._desk.gate.settings))
            self.report(decision.id, Outcome())
        elif action is Action.ALLOW or not self._test(transaction, decision, uri, []):
            Call(self, transaction, decision.id).put_through(uri)

    def _test(self, transaction: ServerTransaction, decision: Decision, uri: str, mark: list[Header]) -> bool:
        """Begin the test, or note why there can be none."""
        invite, hop = transaction.request, transaction.hop
        audio = None
        try:
            if not (why := self.why_no_test()):
                sender = decision.source or hop.host
                audio = self.pool.open(self.sockets.address(hop)[0], sender)
                offer = sdp_of(invite.get("content-type"), invite.body)
                answer = audio.answer(offer) if offer else None
                audio.check_reach(sender)
                TestedCall(self, transaction, decision, audio).start(answer, uri, mark)
                return True
        except (SdpError, OSError) as error:
            why = str(error)
            if audio:
                audio.close()
        self.not_tested(decision, why)
        return False


def resolve(address: str) -> tuple[str, int]:
    host, port = split_address(address)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    except OSError as error:
        raise ValueError(f"cannot find the host {host!r}: {error.strerror}") from None
    return str(min(found, key=lambda each: each[0])[4][0]), port  # IPv4 first


@asynccontextmanager
async def serving_sip(
    settings: SipSettings, desk: Desk, pool: AudioPool, marks: Marks | None
) -> AsyncIterator[Switchboard]:
    assert settings.listen
    board = Switchboard(settings, desk, pool, marks)
    host, port = resolve(settings.listen)
    if host != "::" and (":" in host) != (":" in board.next_hop.host):
        raise ValueError("sip.listen and sip.next_hop differ in IP version; listen on [::] for both")
    try:
        try:
            await board.sockets.listen(host, port)
        except OSError as error:
            raise ValueError(f"cannot listen for SIP on {settings.listen}: {error.strerror}") from None
        yield board
    finally:
        for call in list(board.calls):
            call.end()
        for _ in range(_GOODBYE_SECONDS * 50):
            await asyncio.sleep(0.02)
            if not (board.endpoint.table.clients or board.endpoint.legs):
                break
        board.endpoint.table.close()
        await board.sockets.close()
