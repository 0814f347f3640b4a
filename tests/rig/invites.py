"""Made-up INVITEs, for tests that need no socket."""

import base64
import itertools
import json

NOW = 1_798_761_600.0
LINE = "+12025550100"
SDP = (
    b"v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=call\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
    b"m=audio 4000 RTP/AVP 0 8 101\r\na=rtpmap:101 telephone-event/8000\r\n"
)
_serials = itertools.count()


def invite(caller="+12025550143", callee=LINE, *, sender=None, extra=(), body=SDP, encoding="utf-8", **parts):
    """`sender` is a whole From value, less its tag. `parts` may fix call_id, tag, branch, agent and uri."""
    serial = next(_serials)
    lines = [
        f"INVITE {parts.get('uri', f'sip:{callee}@pbx.example.com')} SIP/2.0",
        f"Via: SIP/2.0/UDP 127.0.0.1:5060;branch=z9hG4bK{parts.get('branch', serial)}",
        "Max-Forwards: 70",
        f"From: {sender or f'<sip:{caller}@example.com>'};tag={parts.get('tag', serial)}",
        f"To: <sip:{callee}@pbx.example.com>",
        f"Call-ID: {parts.get('call_id', f'{serial}@example.com')}",
        "CSeq: 1 INVITE",
        "Contact: <sip:caller@127.0.0.1>",
        f"User-Agent: {parts.get('agent', 'Desk Phone 1.0')}",
        *extra,
        "Content-Type: application/sdp",
        f"Content-Length: {len(body)}",
    ]
    return "\r\n".join([*lines, "", ""]).encode(encoding) + body


def identity(ppt="shaken", x5u="https://certs.example.com/a.pem", **claims):
    """An Identity header with a signature that nothing could verify."""
    header = {"alg": "ES256", "ppt": ppt, "typ": "passport", "x5u": x5u}
    token = ".".join(
        base64.urlsafe_b64encode(json.dumps(x).encode()).decode().rstrip("=") for x in (header, claims)
    )
    return f"Identity: {token}.c2lnbmF0dXJl;info=<{x5u}>;alg=ES256;ppt={ppt}"
