"""Takes each call that comes over SIP, and rejects it, tests it or puts it through."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from spitguard.bandit.policy import Action, Outcome
from spitguard.screening.decision import Decision
from spitguard.screening.rules import rejection
from spitguard.service.addresses import split_address
from spitguard.service.calls.answered import AnsweredCall
from spitguard.service.calls.audio_pool import AudioPool
from spitguard.service.calls.call import Call, foreign_extensions
from spitguard.service.calls.flow import screen_caller
from spitguard.service.calls.handoff import TOKEN_HEADER, HandoffTokens
from spitguard.service.calls.next_hop import NextHop, resolve
from spitguard.service.calls.pass_through import PassThroughCall
from spitguard.service.calls.settings import SipSettings
from spitguard.service.core import ScreeningService
from spitguard.service.frontends.b2bua.transport import SocketTransport
from spitguard.sip.address import host_port
from spitguard.sip.endpoint import Endpoint
from spitguard.sip.message import Header, SipError
from spitguard.sip.sdp import SdpError, sdp_of
from spitguard.sip.transactions import Key, ServerTransaction, merge_key
from spitguard.sip.transport import Hop

log = logging.getLogger(__name__)

_GOODBYE_SECONDS = 2


class B2bua:
    def __init__(
        self, settings: SipSettings, core: ScreeningService, pool: AudioPool, tokens: HandoffTokens | None
    ) -> None:
        """`tokens` is given when Kamailio hands calls over."""
        assert settings.next_hop
        self.settings, self.pool = settings, pool
        self.next_hop = NextHop(settings.next_hop, settings.next_hop_transport)
        self.calls: dict[Key, Call] = {}
        self.testing: set[AnsweredCall] = set()
        self.draining = False
        self._core, self._tokens = core, tokens
        self.sockets = SocketTransport(
            [*settings.peers, *self.next_hop.addresses], settings.max_connections, core.counts
        )
        pool.on_fault = self.fault
        self.endpoint = Endpoint(self.sockets, asyncio.get_running_loop(), self._take)
        self.endpoint.busy = lambda: self.draining or len(self.calls) >= settings.max_calls
        self.sockets.on_message, self.sockets.on_unreachable = self._receive, self.endpoint.unreachable

    @property
    def uri(self) -> str:
        """Where the next hop reaches us."""
        return f"sip:{host_port(*self.sockets.address(self.next_hop.hop))}"

    def report(self, decision_id: str, outcome: Outcome) -> None:
        self._core.report(decision_id, outcome)

    def not_tested(self, decision: Decision, why: str) -> None:
        self._core.not_tested(decision, why)

    def not_connected(self, decision: Decision, why: str) -> None:
        log.warning("call %s: %s", decision.id, why)
        self._core.not_connected(decision, why)

    def fault(self) -> None:
        self._core.counts["sip_faults"] += 1
        if self._core.counts["sip_faults"].bit_count() == 1:
            log.exception("fault %d in handling a call", self._core.counts["sip_faults"])

    def next_hop_moved(self, addresses: list[str]) -> None:
        """Its earlier addresses are still heard for as long as calls that began there may last."""
        in_use = {leg.dialog.hop.host for leg in self.endpoint.legs.values()}
        self.sockets.set_peers([*self.settings.peers, *addresses, *in_use])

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
            self._core.counts["sip_malformed"] += 1
        except Exception:
            self.fault()

    def _take(self, transaction: ServerTransaction) -> None:
        invite = transaction.request
        token = self._tokens and invite.get(TOKEN_HEADER)
        if merge_key(invite) in self.calls:
            transaction.respond(482)
        elif self._tokens and token:
            # Kamailio lets a call ring if it is refused here, so no untested call need pass through us.
            decision = self._tokens.redeem(token)
            if not (
                decision
                and self._test(transaction, decision, invite.uri, self._tokens.onward(token, decision))
            ):
                transaction.respond(488 if decision else 403)
        elif self.endpoint.replaced_by(invite):
            self._replace(transaction, None, invite.uri, [])
        else:
            self._screen(transaction, self.next_hop.uri_for(invite.uri))

    def _screen(self, transaction: ServerTransaction, uri: str) -> None:
        try:
            decision = self._core.gate.screen(transaction.request, transaction.hop.host)
        except SipError:
            self._core.counts["sip_malformed"] += 1
            PassThroughCall(self, transaction, None).start(uri, [])
            return
        action = self._core.action_for(decision)
        if action is Action.REJECT:
            transaction.respond(*rejection(self._core.gate.settings))
            self.report(decision.id, Outcome())
        elif action is Action.ALLOW or not self._test(transaction, decision, uri, list):
            PassThroughCall(self, transaction, decision.id).start(uri, [])

    def _replace(
        self, transaction: ServerTransaction, decision_id: str | None, uri: str, onward: list[Header]
    ) -> None:
        """An INVITE that takes over a conversation is not tested, and rings nobody (RFC 3891).

        A dialog of ours is renamed to the one on its far side. Any other is the callee's to know or refuse.
        """
        required = transaction.request.items("require")
        changed = [*onward, ("require", ", ".join(dict.fromkeys([*required, "replaces"])))]
        if leg := self.endpoint.replaced_by(transaction.request):
            call = leg.owner
            if not (isinstance(call, Call) and (other := call.other(leg)) and other.established):
                transaction.respond(481)
                return
            uri = other.dialog.target
            changed.append(("replaces", other.dialog.replaces))
        PassThroughCall(self, transaction, decision_id).start(uri, changed)

    def _test(
        self, transaction: ServerTransaction, decision: Decision, uri: str, onward: Callable[[], list[Header]]
    ) -> bool:
        """Take the call for its test, or note why there can be none. False if it is left to the caller."""
        invite, hop = transaction.request, transaction.hop
        if invite.get("replaces"):
            self.not_tested(decision, "it takes over a call in progress")
            self._replace(transaction, decision.id, uri, onward())
            return True
        why, audio = self.why_no_test(), None
        if foreign_extensions(invite):
            why = "it requires a SIP extension that a test cannot give"
        try:
            if not why:
                sender = decision.source or hop.host
                audio = self.pool.open(self.sockets.address(hop)[0], sender)
                offer = sdp_of(invite.get("content-type"), invite.body)
                answer = audio.answer(offer) if offer else None
                audio.check_reach(sender)
                call = AnsweredCall(self, transaction, decision, audio, onward)
                call.start(answer, partial(screen_caller, line=uri))
                return True
        except (SdpError, OSError) as error:
            why = str(error)
        except Exception:
            self.fault()
            why = "its test met a fault"
        if audio:
            audio.close()
        self.not_tested(decision, why)
        return False


@asynccontextmanager
async def serving_sip(
    settings: SipSettings, core: ScreeningService, pool: AudioPool, tokens: HandoffTokens | None
) -> AsyncIterator[B2bua]:
    assert settings.listen
    b2bua = B2bua(settings, core, pool, tokens)
    host, port = resolve(settings.listen)[0], split_address(settings.listen)[1]
    if host != "::" and (":" in host) != (":" in b2bua.next_hop.hop.host):
        raise ValueError("sip.listen and sip.next_hop differ in IP version; listen on [::] for both")
    following = asyncio.create_task(b2bua.next_hop.follow(b2bua.next_hop_moved))
    try:
        try:
            await b2bua.sockets.listen(host, port)
        except OSError as error:
            raise ValueError(f"cannot listen for SIP on {settings.listen}: {error.strerror}") from None
        yield b2bua
    finally:
        following.cancel()
        for call in list(b2bua.calls.values()):
            call.end()
        for _ in range(_GOODBYE_SECONDS * 50):
            await asyncio.sleep(0.02)
            if not (b2bua.endpoint.table.clients or b2bua.endpoint.legs):
                break
        b2bua.endpoint.table.close()
        await b2bua.sockets.close()
