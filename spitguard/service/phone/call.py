"""A call of two legs, back to back. As it stands, it passes everything through, audio addresses included."""

import asyncio
import re
from collections.abc import Iterable
from typing import Literal, Protocol

from spitguard.bandit.policy import Outcome
from spitguard.service.marks import MARK_HEADER
from spitguard.service.phone.settings import SipSettings
from spitguard.sip.endpoint import ALLOW, Endpoint, hops_left
from spitguard.sip.legs import IncomingLeg, Leg, outgoing_leg
from spitguard.sip.link import Hop
from spitguard.sip.message import Header, Message
from spitguard.sip.transactions import ServerTransaction

_PER_LEG = frozenset(
    """via from to call-id cseq contact route record-route max-forwards content-length supported require
    proxy-require allow rseq rack replaces path""".split()  # noqa: SIM905
) | {MARK_HEADER}
_UNWANTED = re.compile(r"\s*SIP\s*;\s*cause\s*=\s*607\b", re.IGNORECASE)


class Exchange(Protocol):
    """What a call needs of the service."""

    settings: SipSettings
    endpoint: Endpoint
    next_hop: Hop
    calls: set["Call"]

    def report(self, decision_id: str, outcome: Outcome) -> None: ...


def carried(message: Message) -> list[Header]:
    """The headers that go on to the other leg. Session timers are the one extension that does."""
    headers = [header for header in message.headers if header[0] not in _PER_LEG]
    return headers + [(name, "timer") for name in ("supported", "require") if "timer" in message.items(name)]


class Call:
    def __init__(self, exchange: Exchange, transaction: ServerTransaction, decision_id: str) -> None:
        self._exchange, self._decision_id = exchange, decision_id
        self._loop = asyncio.get_running_loop()
        self._caller = IncomingLeg(exchange.endpoint.table, exchange.endpoint.legs, transaction, self)
        self._callee: Leg | None = None
        self._passed: bool | None = None
        self._answered_at: float | None = None
        self._reported = False
        self._limit = self._loop.call_later(exchange.settings.max_call_hours * 3600, self.end)
        exchange.calls.add(self)

    def put_through(self, uri: str) -> None:
        invite = self._caller.invite
        self._dial(uri, carried(invite), invite.body)

    def end(
        self,
        by: Literal["caller", "callee"] | None = None,
        unwanted: bool = False,
        headers: Iterable[Header] = (),
    ) -> None:
        """With nobody named, the talk time is not known."""
        self._limit.cancel()
        self._exchange.calls.discard(self)
        for leg in filter(None, (self._caller, self._callee)):
            leg.hang_up(headers)
        start = self._answered_at
        talk = round(self._loop.time() - start, 3) if start is not None and by else None
        self._report(Outcome(self._passed, start is not None, talk, by, unwanted))

    def on_request(self, leg: Leg, transaction: ServerTransaction) -> None:
        request, other = transaction.request, self._other(leg)
        assert request.method

        def pass_back(response: Message) -> None:
            assert response.status and other
            if response.status > 100:
                leg.respond(transaction, response.status, response.reason, carried(response), response.body)
            if response.status == 481 or (response.status == 408 and request.method in ("INVITE", "UPDATE")):
                self.end()

        if other and other.established:
            other.request(request.method, carried(request), request.body, pass_back)
        else:
            leg.respond(transaction, 500, "Not Yet Answered", [("retry-after", "2")])

    def on_ack(self, leg: Leg, ack: Message) -> None:
        if other := self._other(leg):
            other.acknowledge(carried(ack), ack.body)

    def on_end(self, leg: Leg, cause: Message | None) -> None:
        if cause is None:
            self.end()
        elif leg is self._caller:
            self.end("caller", False, _reasons(cause))
        else:
            # The caller is not told that they are unwanted, which would tell a spammer what is known.
            unwanted = any(map(_UNWANTED.match, cause.items("reason")))
            self.end("callee", unwanted, () if unwanted else _reasons(cause))

    def _on_response(self, response: Message) -> None:
        status = response.status
        assert status
        if status == 607:
            self._caller.answer(603, "Decline")
        elif status > 100:
            redirect = [("contact", value) for value in response.all("contact") if 300 <= status < 400]
            headers = [*carried(response), *redirect, *[ALLOW] * (200 <= status < 300)]
            self._caller.answer(status, response.reason, headers, response.body)
        if status >= 300:
            self.end(None, status == 607)
        elif status >= 200:
            self._answered_at = self._loop.time()

    def _dial(self, uri: str, headers: list[Header], body: bytes) -> None:
        invite, endpoint = self._caller.invite, self._exchange.endpoint
        sender, addressee = invite.get("from") or "", invite.get("to") or f"<{invite.uri}>"
        self._callee = outgoing_leg(
            endpoint.table, endpoint.legs, self._exchange.next_hop, uri, sender, addressee, self
        )
        self._callee.request("INVITE", [*headers, ALLOW], body, self._on_response, hops_left(invite))

    def _report(self, outcome: Outcome) -> None:
        if not self._reported:
            self._reported = True
            self._exchange.report(self._decision_id, outcome)

    def _other(self, leg: Leg) -> Leg | None:
        return self._callee if leg is self._caller else self._caller


def _reasons(message: Message) -> list[Header]:
    return [("reason", value) for value in message.items("reason") if not _UNWANTED.match(value)]
