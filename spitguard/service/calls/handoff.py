"""The token under which Kamailio hands a call over for its test, and by which it knows the call again.

A token is ID.NONCE.SIGNATURE: a decision's id, signed with a key that Kamailio gets over the hook's socket.
The service honours it once, to find its decision. Kamailio honours each token of a call that it handed over
once too. So the first INVITE that is sent back carries the token that came, and any further one a new token.
"""

import hashlib
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable

from spitguard.screening.decision import Decision
from spitguard.sip.message import Header

TOKEN_HEADER = "x-spitguard"
HANDOFF_SECONDS = 1.5
"""Less than the 2 s that Kamailio waits for the service to take a call, before it lets that call ring."""


class HandoffTokens:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self.key = secrets.token_hex(16)
        self._issued: OrderedDict[str, tuple[float, Decision]] = OrderedDict()

    def issue(self, decision: Decision) -> str:
        self._forget_stale()
        token = self._signed(decision)
        self._issued[token] = self._clock() + HANDOFF_SECONDS, decision
        return token

    def redeem(self, token: str) -> Decision | None:
        """The decision that `token` was issued for. None if it is forged, used, or has come too late."""
        self._forget_stale()
        issued = self._issued.pop(token, None)
        return issued[1] if issued else None

    def onward(self, token: str, decision: Decision) -> Callable[[], list[Header]]:
        """Gives the header for each INVITE in turn that is sent back for the call that came with `token`."""
        unused = [token]
        return lambda: [(TOKEN_HEADER, unused.pop() if unused else self._signed(decision))]

    def _signed(self, decision: Decision) -> str:
        text = f"{decision.id}.{secrets.token_hex(8)}"
        # Not an HMAC, which Kamailio's script cannot work out. With the key last, it cannot be extended.
        return f"{text}.{hashlib.sha256(f'{text}.{self.key}'.encode()).hexdigest()[:32]}"

    def _forget_stale(self) -> None:
        now = self._clock()
        while self._issued and next(iter(self._issued.values()))[0] <= now:
            self._issued.popitem(last=False)
