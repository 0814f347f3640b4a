"""Offer and answer on a leg whose audio ends here."""

from contextlib import suppress

from spitguard.service.calls.audio import Audio
from spitguard.sip.legs import Leg
from spitguard.sip.message import Header, Message
from spitguard.sip.sdp import SdpError, is_fax, sdp_of
from spitguard.sip.transactions import ServerTransaction

SDP = ("content-type", "application/sdp")


class Session:
    def __init__(self, audio: Audio) -> None:
        self.audio = audio
        self.owes_answer = False
        """We made the offer in a 2xx, so the answer comes in the ACK."""

    def accept(self, message: Message) -> None:
        """An answer that cannot be used leaves the audio as it was, which may be not negotiated."""
        self.owes_answer = False
        with suppress(SdpError):
            if answer := sdp_of(message.get("content-type"), message.body):
                self.audio.accept(answer)

    def renegotiate(self, leg: Leg, transaction: ServerTransaction) -> bool:
        """Answer a hold, a move or a session refresh. False, and no answer, for what we cannot carry."""
        request, audio = transaction.request, self.audio
        offer = sdp_of(request.get("content-type"), request.body)
        if offer and is_fax(offer):
            audio.on_doubt("it is a fax")
            return False
        try:
            sdp = audio.answer(offer) if offer else b""
        except SdpError:
            return False
        if not offer and request.method == "INVITE":
            sdp, self.owes_answer = audio.negotiation.offer(), True
        leg.respond(transaction, 200, None, [*[SDP] * bool(sdp), *session_timer(request)], sdp)
        return True

    def respond(self, leg: Leg, transaction: ServerTransaction) -> None:
        """Answer any request, on a leg that has nobody to pass it to."""
        request = transaction.request
        if request.method == "INFO":
            self.audio.info(request.get("content-type"), request.body)
        if request.method not in ("INVITE", "UPDATE"):
            leg.respond(transaction, 200 if request.method in ("INFO", "OPTIONS") else 403)
        elif not self.renegotiate(leg, transaction):
            leg.respond(transaction, 488)


def session_timer(request: Message) -> list[Header]:
    """Agree to a session timer that the other side will refresh (RFC 4028 section 9)."""
    interval, _, parameters = (request.get("session-expires") or "").partition(";")
    can = "timer" in request.items("supported") + request.items("require")
    if not (can and interval.strip().isdigit()) or "uas" in parameters.lower():
        return []
    return [("session-expires", f"{interval.strip()};refresher=uac"), ("require", "timer")]
