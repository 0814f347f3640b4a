"""How far another node is believed."""

from spitguard.service.fleet.settings import FleetSettings

_VERDICT_COST = 20
"""A person's verdict teaches far more than an outcome, and so uses up more of a node's allowance."""


class Trust:
    """Each node has an allowance that fills over an hour. As it runs low, its lessons count for less."""

    def __init__(self, settings: FleetSettings) -> None:
        self._full, self._hourly = settings.peer_weight, settings.peer_calls_per_hour
        self._left: dict[str, tuple[float, float]] = {}

    def weight(self, node: str, now: float, verdict: bool = False) -> float:
        left, then = self._left.get(node, (self._hourly, now))
        left = min(self._hourly, left + max(now - then, 0.0) * self._hourly / 3600)
        cost = _VERDICT_COST if verdict else 1
        share = min(1.0, 4 * left / self._hourly, left / cost)
        self._left[node] = left - share * cost, now
        return self._full * share
