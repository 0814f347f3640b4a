"""Reading session descriptions (RFC 8866), alone or inside a multipart body (RFC 5621)."""

import ipaddress
import re
from dataclasses import dataclass, field

MAX_STREAMS = 32
MAX_NESTING = 4
DIRECTIONS = ("sendrecv", "sendonly", "recvonly", "inactive")

_BOUNDARY = re.compile(r';\s*boundary\s*=\s*(?:"([^"]+)"|([^;\s]+))', re.IGNORECASE)
_PART_TYPE = re.compile(rb"^(?:content-type|c)[ \t]*:(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FAX = re.compile(rb"^m=image +[1-9]", re.IGNORECASE | re.MULTILINE)
_STREAM = re.compile(r"([!-~]+) +([0-9]{1,5})(?:/[0-9]+)? +([!-~]+)((?: [ -~]*)?)")


class SdpError(ValueError):
    """A description that cannot be read or agreed to. The text is a clause that says why."""


@dataclass
class Media:
    """One `m=` section, with what it inherits from the session."""

    kind: str
    port: int
    protocol: str
    formats: list[str]
    host: str | None = None
    direction: str = "sendrecv"
    rtpmap: dict[str, str] = field(default_factory=dict)


def sdp_of(content_type: str | None, body: bytes, depth: int = 0) -> bytes | None:
    """The session description in a message's body, or None if it has none."""
    kind = (content_type or "application/sdp").partition(";")[0].strip().lower()
    if kind == "application/sdp":
        return body if body.strip() else None
    boundary = _BOUNDARY.search(content_type or "")
    if not (kind.startswith("multipart/") and boundary and depth < MAX_NESTING):
        return None
    delimiter = b"\n--" + (boundary[1] or boundary[2]).encode(errors="replace")
    for part in (b"\n" + body).split(delimiter)[1:]:
        head, *content = _BLANK_LINE.split(part, maxsplit=1)
        part_type = _PART_TYPE.search(head)
        if part_type and content and (found := sdp_of(part_type[1].decode("latin-1"), content[0], depth + 1)):
            return found.removesuffix(b"\r")
    return None


def parse_sdp(body: bytes) -> list[Media]:
    """The streams of a description. Lines that do not bear on where and how audio flows are skipped."""
    session = current = Media("", 0, "", [])
    streams: list[Media] = []
    for line in body.splitlines():
        kind, _, value = line.decode("latin-1").strip().partition("=")
        if kind == "m":
            if len(streams) == MAX_STREAMS:
                raise SdpError(f"the SDP has more than {MAX_STREAMS} streams")
            streams.append(current := _stream(value, session))
        elif kind == "c":
            current.host = _host(value)
        elif kind == "a":
            _note_attribute(current, value)
    return streams


def is_fax(sdp: bytes) -> bool:
    """Whether it asks for T.38."""
    return _FAX.search(sdp) is not None


def canonical_host(host: str) -> str:
    """One spelling for each IP address, the one that sockets report. A name stays as it is."""
    try:
        address = ipaddress.ip_address(host.strip("[]").partition("%")[0])
    except ValueError:
        return host
    return str(getattr(address, "ipv4_mapped", None) or address)


def _stream(value: str, session: Media) -> Media:
    match = _STREAM.fullmatch(value.strip().replace("\t", " "))
    if not match or int(match[2]) > 65535:
        raise SdpError(f"the SDP has a malformed media line, {value[:60]!r}")
    kind, port, protocol, formats = match.groups()
    return Media(kind.lower(), int(port), protocol, formats.split(), session.host, session.direction)


def _host(value: str) -> str:
    words = value.split()
    if len(words) < 3:
        raise SdpError(f"the SDP has a malformed connection line, {value[:60]!r}")
    return canonical_host(words[2].partition("/")[0])


def _note_attribute(media: Media, value: str) -> None:
    name, _, argument = value.lower().partition(":")
    if name in DIRECTIONS:
        media.direction = name
    elif name == "rtpmap" and len(words := argument.split()) > 1:
        media.rtpmap[words[0]] = words[1]
