"""A leg is one side of a call, from its INVITE to its BYE (RFC 3261 sections 13 to 15)."""

import re
from collections.abc import Callable, Iterable
from typing import Protocol

from spitguard.sip.dialog import Dialog
from spitguard.sip.link import Hop
from spitguard.sip.message import Header, Message
from spitguard.sip.transactions import ClientTransaction, ServerTransaction, Transactions, ack_key, token

Legs = dict[tuple[str, str | None], "Leg"]
"""By Call-ID and our tag."""

_TAG = re.compile(r";\s*tag\s*=[^;>]*(?=[^>]*$)", re.IGNORECASE)


class Owner(Protocol):
    """The call that a leg belongs to."""

    def on_request(self, leg: "Leg", transaction: ServerTransaction) -> None:
        """A request within the dialog, other than ACK, BYE and PRACK."""

    def on_ack(self, leg: "Leg", ack: Message) -> None: ...

    def on_end(self, leg: "Leg", cause: Message | None) -> None:
        """The other side sent BYE or CANCEL or, with no cause, has vanished."""


class Leg:
    def __init__(self, table: Transactions, legs: Legs, dialog: Dialog, tag: str, owner: Owner) -> None:
        self.dialog = dialog
        self.owner: Owner | None = owner
        """None once the leg has been hung up, by either side."""
        self.established = False
        self._table, self._legs, self._key = table, legs, (dialog.call_id, tag)
        self._their_invite: ServerTransaction | None = None
        self._their_sequence = -1
        self._our_invite: ClientTransaction | None = None
        self._unacknowledged: Message | None = None
        self._goodbye: list[Header] | None = None
        legs[self._key] = self

    def receive(self, transaction: ServerTransaction) -> None:
        request = transaction.request
        sequence, method = request.cseq
        earlier = self._their_invite
        if method == "BYE":
            transaction.respond(200)
            self._ended(request)
        elif method == "PRACK":
            if earlier and not earlier.answered:
                earlier.stop()
            transaction.respond(200)
        elif not self.owner:
            transaction.respond(481)
        elif sequence < self._their_sequence:
            transaction.respond(500, "Out Of Order")
        elif method == "INVITE" and (self._our_invite or (earlier and not 200 <= earlier.status < 300)):
            transaction.respond(491)
        else:
            self._their_sequence = sequence
            if method in ("INVITE", "UPDATE"):
                self.dialog.retarget(request)
            if method == "INVITE":
                if earlier:  # its ACK was lost or overtaken
                    earlier.finish()
                self._their_invite = transaction
                transaction.respond(100)
            self.owner.on_request(self, transaction)

    def respond(
        self,
        transaction: ServerTransaction,
        status: int,
        reason: str | None = None,
        headers: Iterable[Header] = (),
        body: bytes = b"",
    ) -> None:
        """Answer a request that came on this leg."""
        if status < 300 and transaction.request.method in ("INVITE", "UPDATE"):
            headers = [self.dialog.contact, *headers]
        transaction.respond(status, reason, headers, body)
        if transaction is self._their_invite and transaction.status >= 300:
            self._their_invite = None
        elif transaction is self._their_invite and transaction.answered:
            self.established = True
            transaction.on_no_ack = self._vanished

    def receive_ack(self, ack: Message) -> None:
        invite = self._their_invite
        if invite and invite.answered and ack.cseq[0] == invite.request.cseq[0]:
            invite.finish()
            self._their_invite = None
            if self.owner:
                self.owner.on_ack(self, ack)
            else:
                self._say_goodbye()

    def request(
        self,
        method: str,
        headers: Iterable[Header],
        body: bytes,
        on_response: Callable[[Message], None],
        hops: int = 70,
    ) -> None:
        """Send a request. A 2xx to an INVITE awaits `acknowledge`."""

        def invite_answered(response: Message) -> None:
            assert response.status
            if response.status >= 200:
                self._our_invite = None
            if 200 <= response.status < 300:
                (self.dialog.retarget if self.established else self.dialog.confirm)(response)
                self.established, self._unacknowledged = True, response
            if self.owner:
                on_response(response)
            elif response.status >= 200:
                self._say_goodbye()

        message = self.dialog.request(method, headers, body, hops=hops)
        if method == "INVITE":
            self.acknowledge()
            self._our_invite = ClientTransaction(self._table, message, self.dialog.hop, invite_answered)
        else:
            ClientTransaction(self._table, message, self.dialog.hop, on_response)

    def acknowledge(self, headers: Iterable[Header] = (), body: bytes = b"") -> None:
        if response := self._unacknowledged:
            self._unacknowledged = None
            acknowledge(self._table, self.dialog, response, headers, body)

    def hang_up(self, headers: Iterable[Header] = ()) -> None:
        """End the leg in whatever way its state calls for. The owner hears no more of it."""
        if not self.owner:
            return
        self.owner, self._goodbye = None, list(headers)
        invite = self._their_invite
        if invite and not invite.answered:
            self.respond(invite, 487 if self.established else 480)
        if self._our_invite and not self.established:
            self._our_invite.cancel(self._goodbye)
        elif not self._their_invite:  # or else the BYE waits for the ACK (section 15)
            self._say_goodbye()

    def _say_goodbye(self) -> None:
        self.acknowledge()
        if self._legs.pop(self._key, None) and self.established:
            ClientTransaction(self._table, self.dialog.request("BYE", self._goodbye or ()), self.dialog.hop)

    def _vanished(self) -> None:
        self._their_invite = None
        self._say_goodbye()
        self._ended(None)

    def _ended(self, cause: Message | None) -> None:
        owner, self.owner = self.owner, None
        self._legs.pop(self._key, None)
        self.acknowledge()
        if invite := self._their_invite:
            self._their_invite = None
            if invite.answered:
                invite.finish()
            else:
                invite.respond(487)
        if owner:
            owner.on_end(self, cause)


class IncomingLeg(Leg):
    """A leg that the other side began."""

    def __init__(self, table: Transactions, legs: Legs, transaction: ServerTransaction, owner: Owner) -> None:
        self.invite = request = transaction.request
        dialog = Dialog.answering(table.wire, transaction.hop, request, transaction.tag)
        super().__init__(table, legs, dialog, transaction.tag, owner)
        self._their_invite = self._first = transaction
        self._their_sequence = request.cseq[0]
        self._reliable = "100rel" in request.items("require")
        transaction.on_cancel = self._ended

    def answer(
        self, status: int, reason: str | None = None, headers: Iterable[Header] = (), body: bytes = b""
    ) -> None:
        """Any response to the first INVITE. One that refuses it ends the leg."""
        route = [("record-route", value) for value in self.invite.all("record-route")]
        if status >= 200 or not self._reliable:
            self.respond(self._first, status, reason, [*(route if status < 300 else ()), *headers], body)
        elif self._first.status == 100 and self.invite.body:
            # One reliable response with no SDP keeps offer and answer in the INVITE and its 2xx.
            marks = [("require", "100rel"), ("rseq", "1"), self.dialog.contact, *route]
            self._first.respond(status, reason, marks, reliably=True)
        if status >= 300:
            self.hang_up()


def outgoing_leg(
    table: Transactions, legs: Legs, hop: Hop, uri: str, sender: str, addressee: str, owner: Owner
) -> Leg:
    """A leg on which to send an INVITE. `sender` is a From header, whose tag is replaced."""
    tag = token()
    dialog = Dialog(table.wire, hop, token() + token(), f"{_TAG.sub('', sender)};tag={tag}", addressee, uri)
    return Leg(table, legs, dialog, tag, owner)


def acknowledge(
    table: Transactions, dialog: Dialog, response: Message, headers: Iterable[Header] = (), body: bytes = b""
) -> None:
    """Section 13.2.2.4."""
    ack = bytes(dialog.request("ACK", headers, body, response.cseq[0]))
    table.wire.send(ack, dialog.hop)
    table.remember(ack_key(response), ack, dialog.hop)
