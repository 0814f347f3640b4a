"""Carriers, and the STIR/SHAKEN Identity headers that they sign."""

from base64 import urlsafe_b64encode
from dataclasses import dataclass
from functools import cache
from random import Random

from spitsim.draws import popular, weighted
from spitsim.groups import Attestation, Group
from spitsim.servers import as_uuid

_MAJOR, _WHOLESALE = 6, 24
_ORIGINATIONS = ("switch", "call", "customer", "switch", "customer", "customer", "call", "customer")
"""What one origination id stands for, by carrier in turn. RFC 8588 leaves that to the carrier."""


@dataclass(frozen=True, slots=True)
class Signing:
    carrier: int
    attestation: Attestation
    origination: str | None
    """None where the carrier makes a new one for each call."""

    def header(self, caller: str, callee: str, at: float, noise: str) -> str:
        """The Identity line, or nothing. The signature is noise: a gatekeeper decodes and never verifies."""
        if self.attestation == "unsigned":
            return ""
        claims = (
            f'{{"attest":"{self.attestation}","dest":{{"tn":["{callee[1:]}"]}},"iat":{int(at)},'
            f'"orig":{{"tn":"{caller[1:]}"}},"origid":"{self.origination or as_uuid(noise[::-1])}"}}'
        )
        start, end = _envelope(self.carrier)
        return f"{start}.{_base64(claims)}.{_base64(noise[:64])}{end}"


def any_signing(rng: Random, group: Group) -> Signing:
    wholesale = rng.random() < group.wholesale
    carrier = _MAJOR + popular(rng, _WHOLESALE) if wholesale else popular(rng, _MAJOR)
    attestation = weighted(rng, group.attestation)
    match _ORIGINATIONS[carrier % len(_ORIGINATIONS)]:
        case "customer":
            return Signing(carrier, attestation, _origination(rng))
        case "switch":
            return Signing(carrier, attestation, _switches(carrier)[rng.randrange(4)])
    return Signing(carrier, attestation, None)


def _origination(rng: Random) -> str:
    return as_uuid(f"{rng.getrandbits(128):032x}")


@cache
def _switches(carrier: int) -> list[str]:
    rng = Random(carrier)
    return [_origination(rng) for _ in range(4)]


@cache
def _envelope(carrier: int) -> tuple[str, str]:
    url = f"https://certs.carrier{carrier}.example/shaken.pem"
    header = _base64(f'{{"alg":"ES256","ppt":"shaken","typ":"passport","x5u":"{url}"}}')
    return f"Identity: {header}", f";info=<{url}>;alg=ES256;ppt=shaken\r\n"


def _base64(text: str) -> str:
    return urlsafe_b64encode(text.encode()).rstrip(b"=").decode()
