"""A call as the Gatekeeper sees it: who calls whom, and the 16 fields that the learner compares.

A field is "" when it was seen to be absent, and None when it is not known, as in a call record.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import phonenumbers

from spitguard.bandit.policy import Context, Schema
from spitguard.screening import numbers
from spitguard.screening.attestation import read_attestation
from spitguard.screening.fingerprint import fingerprint
from spitguard.screening.sources import Source
from spitguard.screening.veil import Veil
from spitguard.sip.address import Address, Uri, parse_address, parse_params, parse_uri
from spitguard.sip.message import Message, SipError
from spitguard.text import printable

LABELS = {
    "number": "number",
    "prefix": "number prefix",
    "name": "name",
    "attestation": "attestation",
    "signer": "signer",
    "origination": "origination id",
    "locality": "kind of number",
    "history": "calling history",
    "address": "address",
    "network": "network",
    "domain": "domain",
    "user_agent": "user agent",
    "header_order": "header order",
    "codecs": "codecs",
    "call_id_shape": "Call-ID shape",
    "sdp_shape": "SDP shape",
}
"""Each field, in order, with what an operator would call it."""

SCHEMA = Schema(tuple(LABELS))

_SERIAL = re.compile(r"\+?\(?[0-9][0-9 ().-]{3,}[0-9]")
_UNKNOWN_PATH: Context = (None,) * 8


@dataclass(slots=True)
class Call:
    call_id: str
    caller: str | None
    callee: str | None
    name: str | None
    source: Source
    identity: Context
    """The fields before `history`."""
    path: Context
    """The fields after it."""
    invite: Message | None = None
    shown: str | None = None
    """The number that lists are checked against: the caller's, even when asked to be kept private."""

    def context(self, history: str | None) -> Context:
        return (*self.identity, history, *self.path)


class CallReader:
    """Makes calls from INVITEs and from records, with numbers spelt for one region."""

    def __init__(self, region: str, veil: Veil = str) -> None:
        self._region, self._veil = region, veil
        self._home = f"+{phonenumbers.country_code_for_region(region)}"
        self._line = lru_cache(maxsize=8192)(self._read_line)

    def from_record(self, caller: str | None, callee: str | None, name: str | None, call_id: str) -> Call:
        caller, callee = numbers.normalise(caller, self._region), self.line(callee)
        name = printable(name[:128]).strip() if name else None
        identity = self._identity(caller, callee, name or None, (None, None, None))
        return Call(printable(call_id), caller, callee, name, Source(), identity, _UNKNOWN_PATH, None, caller)

    def from_invite(self, invite: Message, source: Source) -> Call:
        try:
            sender = parse_address(invite.get("from") or "")
        except SipError as error:
            raise SipError(f"the From header is {error}", partial=invite) from None
        asserted = addresses(invite, "p-asserted-identity")
        shown = (self._asserted(invite, asserted) if source.trunk else None) or self.number(sender.uri)
        caller = None if _withheld(invite, sender) else shown
        callee = self._line(invite.uri[:256]) or self.addressee(invite)
        name = printable((sender.name or (asserted[0].name if asserted else ""))[:128]).strip()
        claims = read_attestation(invite, "".join([one.uri.text + one.tail for one in (*asserted, sender)]))
        identity = self._identity(caller, callee, name, claims)
        path = (source.address, source.network, printable(sender.uri.host[:128]), *fingerprint(invite))
        return Call(
            printable(invite.call_id), caller, callee, name or None, source, identity, path, invite, shown
        )

    def addressee(self, invite: Message) -> str | None:
        """The number in To, which is the one first dialled."""
        return next((self.number(to.uri) for to in addresses(invite, "to")), None)

    def line(self, text: str | None) -> str | None:
        """A number that was dialled. Unlike a caller's, it is not withheld for being all zeros, as 000 is."""
        return numbers.normalise(text, self._region) or (printable(text[:128]) if text else None)

    def number(self, uri: Uri) -> str | None:
        return numbers.normalise(_dialled(uri), self._region)

    def _read_line(self, request_uri: str) -> str | None:
        try:
            uri = parse_uri(request_uri)
        except SipError:
            return None
        return self.line(uri.text if uri.scheme == "urn" else _dialled(uri))

    def _asserted(self, invite: Message, asserted: list[Address]) -> str | None:
        """The phone number that the carrier vouches for, unless that is the line which forwarded the call."""
        for address in asserted:
            if numbers.is_phone_number(number := self.number(address.uri)):
                forwarders = addresses(invite, "diversion") + addresses(invite, "history-info")
                return None if any(self.number(one.uri) == number for one in forwarders) else number
        return None

    def _identity(self, caller: str | None, callee: str | None, name: str | None, claims: Context) -> Context:
        locality = numbers.locality(caller, callee, self._home)
        veil = self._veil
        prefix = veil(caller[:-4]) if caller and locality != "not a phone number" else None
        return (caller and veil(caller), prefix, name and veil(_SERIAL.sub("#", name)), *claims, locality)


def addresses(invite: Message, header: str) -> list[Address]:
    """The first few addresses in a header that a call can do without. Unreadable ones count as absent."""
    found = []
    for item in invite.items(header)[:8]:
        try:
            found.append(parse_address(item))
        except SipError:
            continue
    return found


def _dialled(uri: Uri) -> str:
    """The user part, with the area that `phone-context` may hold (RFC 3966 section 5.1.5)."""
    user = uri.user
    if "phone-context=+" in uri.text and not user.startswith("+"):
        area = parse_params(uri.userinfo + uri.tail).get("phone-context", "")
        return area + user if area.startswith("+") else user
    return user


def _withheld(invite: Message, sender: Address) -> bool:
    privacy = invite.get("privacy")
    if privacy and {"id", "user"}.intersection(re.split(r"[;,\s]+", privacy.lower())):
        return True
    return sender.uri.host == "anonymous.invalid" or numbers.is_withheld(sender.uri.user)
