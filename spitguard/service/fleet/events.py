"""What a node publishes for people's own programs to read. No other node depends on it."""

from collections import deque
from dataclasses import asdict
from typing import Any

import orjson

from spitguard.screening.decision import Decision, Lesson
from spitguard.screening.drift.event import DriftEvent
from spitguard.screening.gatekeeper import Gatekeeper
from spitguard.screening.groups import Campaign
from spitguard.screening.observer import Observer
from spitguard.service.fleet.messages import VERSION
from spitguard.service.fleet.privacy import Privacy

MAX_WAITING = 10_000


class Events(Observer):
    """They wait here for the broker. If it is away for long, the oldest go."""

    def __init__(self, gate: Gatekeeper, node: str, privacy: Privacy, reveal: bool) -> None:
        self.waiting: deque[tuple[str, bytes]] = deque(maxlen=MAX_WAITING)
        self._node, self._reveal, self._pseudonymise = node, reveal, gate.pseudonymise
        self._privacy = privacy
        gate.observers.append(self)

    def decided(self, decision: Decision) -> None:
        fields = {
            name: getattr(decision, name) for name in ("id", "at", "action", "rule", "suspicion", "campaign")
        }
        for name in ("caller", "callee", "name", "call_id"):
            text = getattr(decision, name)
            fields[name] = text if self._reveal or not text else self._pseudonymise(text)
        self._add("decisions", fields)

    def learned(self, lesson: Lesson) -> None:
        if lesson.outcome:
            self._add("outcomes", {"id": lesson.id, "at": lesson.at, **lesson.outcome.to_json()})

    def found(self, campaign: Campaign) -> None:
        signature = {
            name: hidden
            for name, value in campaign.signature.items()
            if (hidden := self._privacy.field(name, value, campaign.last_seen))
        }
        self._add("campaigns", asdict(campaign) | {"signature": signature})

    def drifted(self, event: DriftEvent) -> None:
        values = {
            name: [hidden for value in values if (hidden := self._privacy.field(name, value, event.began))]
            for name, values in event.values.items()
        }
        self._add("drift", asdict(event) | {"values": values})

    def _add(self, kind: str, fields: dict[str, Any]) -> None:
        self.waiting.append((kind, orjson.dumps({"v": VERSION, "node": self._node, **fields})))
