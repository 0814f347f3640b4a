"""SIP servers and the INVITEs they write. Providers, firms and spammers run the same few products."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from spitsim.draws import popular


class _Product(NamedTuple):
    agent: str
    headers: str
    call_id: str
    session: str
    attributes: str


_HEADERS = {
    "via": "Via: SIP/2.0/UDP {address}:5060;branch=z9hG4bK{tag}{serial};rport",
    "hops": "Max-Forwards: 68",
    "from": "From: {name}<sip:{user}@{host}>;tag={tag}",
    "to": "To: <sip:{callee}@pbx.example.com>",
    "id": "Call-ID: {call_id}",
    "cseq": "CSeq: 102 INVITE",
    "contact": "Contact: <sip:{user}@{address}:5060>",
    "agent": "User-Agent: {agent}",
    "allow": "Allow: INVITE, ACK, CANCEL, OPTIONS, BYE, INFO, UPDATE",
    "supported": "Supported: replaces, timer",
    "accept": "Accept: application/sdp",
    "expires": "Session-Expires: 1800",
    "asserted": "P-Asserted-Identity: {name}<sip:{user}@{host}>",
}
_PRODUCTS = [
    _Product(*columns)
    for columns in (
        ("Asterisk PBX 18.{}.0", "via from to contact id cseq allow supported expires hops agent",
         "{uuid}", "Asterisk", "ptime:20 maxptime:150 sendrecv"),
        ("FreeSWITCH-mod_sofia/1.10.{}", "via hops from to id cseq contact agent allow supported",
         "{uuid}", "FreeSWITCH", "ptime:20"),
        ("Asterisk PBX 13.{}.1", "via hops from to contact id cseq agent allow supported",
         "{hex}@{address}:5060", "Asterisk PBX", "maxptime:150 sendrecv"),
        ("", "via from to id cseq hops allow accept contact asserted supported expires",
         "{serial}_{tag}@{address}", "SIP Media Capabilities", "sendrecv ptime:20"),
        ("Softswitch/{}.2", "via hops from to id cseq contact expires agent asserted",
         "{hex}", "-", "sendrecv"),
        ("Gateway-SIP/7.{}", "via from to id supported agent allow cseq hops contact",
         "{tag}-{serial}@{host}", "SIP Call", "ptime:20"),
        ("", "via from to id cseq contact supported allow accept hops",
         "SD{tag}-{hex}", "-", "ptime:20 sendrecv"),
        ("OfficePBX {}.0", "via hops contact to from id cseq allow supported agent",
         "{hex}..", "Audio call", "sendrecv"),
    )
]  # fmt: skip
_CODECS = {0: "PCMU/8000", 8: "PCMA/8000", 9: "G722/8000", 18: "G729/8000", 3: "GSM/8000"}
_OFFERS = [(0,), (0, 8), (0, 18), (0, 8, 18), (9, 0, 8), (18, 0, 8), (8, 0), (0, 8, 3)]


@dataclass(frozen=True, slots=True)
class Server:
    """The machine that hands us a call."""

    address: str
    domain: str
    software: tuple[int, int, int]
    """Product, version and codec offer."""

    def call_id(self, noise: str) -> str:
        """`noise` is at least 48 random hex digits, from which all that varies by call is cut."""
        return _PRODUCTS[self.software[0]].call_id.format(
            uuid=as_uuid(noise),
            hex=noise[:32],
            tag=noise[:10],
            serial=_serial(noise),
            address=self.address,
            host=self.domain,
        )

    def invite(self, caller: str | None, name: str, callee: str, extra: str, noise: str) -> bytes:
        """`extra` holds whole header lines."""
        product, version, offer = self.software
        serial = _serial(noise)
        port = 10_000 + 2 * int(noise[45:48], 16)
        body = _BODIES[product][offer].format(address=self.address, serial=serial, port=port)
        head = _HEADS[product].format(
            address=self.address,
            host=self.domain if caller else "anonymous.invalid",
            user=caller or "anonymous",
            name=f'"{name}" ' if name else "",
            callee=callee,
            call_id=self.call_id(noise),
            agent=_PRODUCTS[product].agent.format(6 + version),
            tag=noise[32:40],
            serial=serial,
        )
        ending = f"Content-Type: application/sdp\r\nContent-Length: {len(body)}\r\n\r\n"
        return f"{head}{extra}{ending}{body}".encode()


def any_software(rng: Random) -> tuple[int, int, int]:
    return popular(rng, len(_PRODUCTS)), popular(rng, 6), popular(rng, len(_OFFERS))


def as_uuid(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:32]}"


def _serial(noise: str) -> int:
    return 1_000_000_000 + int(noise[38:45], 16)


def _head(product: _Product) -> str:
    lines = ["INVITE sip:{callee}@pbx.example.com SIP/2.0", *map(_HEADERS.get, product.headers.split())]
    return "".join(f"{line}\r\n" for line in lines)


def _body(product: _Product, offer: tuple[int, ...]) -> str:
    lines = [
        "v=0",
        "o=- {serial} {serial} IN IP4 {address}",
        f"s={product.session}",
        "c=IN IP4 {address}",
        "t=0 0",
        f"m=audio {{port}} RTP/AVP {' '.join(map(str, offer))} 101",
        *(f"a=rtpmap:{codec} {_CODECS[codec]}" for codec in offer),
        "a=rtpmap:101 telephone-event/8000",
        "a=fmtp:101 0-16",
        *(f"a={attribute}" for attribute in product.attributes.split()),
    ]
    return "".join(f"{line}\r\n" for line in lines)


_HEADS = [_head(product) for product in _PRODUCTS]
_BODIES = [[_body(product, offer) for offer in _OFFERS] for product in _PRODUCTS]
