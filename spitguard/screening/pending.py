"""Decisions that await their outcome."""

from collections import OrderedDict
from collections.abc import Hashable

from spitguard.screening.decision import Decision

RETRANSMISSION_SECONDS = 32.0
"""RFC 3261's timer B: no copy of an INVITE is sent later than this."""


class Pending:
    """Holds up to `limit` decisions, and lets the oldest go."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._by_id: OrderedDict[str, tuple[Decision, Hashable]] = OrderedDict()
        self._by_request: dict[Hashable, Decision] = {}

    def __len__(self) -> int:
        return len(self._by_id)

    def add(self, decision: Decision, request: Hashable) -> None:
        self._by_id[decision.id] = decision, request
        if request is not None:
            self._by_request[request] = decision
        if len(self._by_id) > self._limit:
            self.take(next(iter(self._by_id)))

    def get(self, decision_id: str) -> Decision | None:
        held = self._by_id.get(decision_id)
        return held[0] if held else None

    def repeated(self, request: Hashable, now: float) -> Decision | None:
        """The decision on the same request, if that is so recent that this one is a copy of it."""
        decision = self._by_request.get(request)
        return decision if decision and abs(now - decision.at) <= RETRANSMISSION_SECONDS else None

    def take(self, decision_id: str) -> Decision | None:
        decision, request = self._by_id.pop(decision_id, (None, None))
        if decision and self._by_request.get(request) is decision:
            del self._by_request[request]
        return decision
