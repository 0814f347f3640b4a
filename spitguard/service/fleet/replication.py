"""Sharing a journal so that each entry is applied once at each node, whatever the broker loses or repeats.

A node keeps a cursor into every other's journal, and writes it in the same transaction as what it took in.
It applies only a message that joins up with its cursor, and asks again for any that does not.
"""

import time
from collections import Counter
from sqlite3 import Connection

import orjson

from spitguard.screening.decision import Lesson
from spitguard.screening.pseudonyms import is_pseudonym
from spitguard.service.core import ScreeningService
from spitguard.service.fleet.messages import MAX_ITEMS, Item, Journal, SharedEntry, SharedLesson, Want
from spitguard.service.fleet.settings import FleetSettings
from spitguard.service.fleet.trust import Trust
from spitguard.store.learned import Entry, own_entries

MAX_NODES = 256
MAX_ENTRIES_A_NODE = 100_000
_WANT_SECONDS = 1.0


class Replication:
    def __init__(self, settings: FleetSettings, core: ScreeningService, db: Connection) -> None:
        assert core.store.node
        self.node = core.store.node
        self._core, self._trust = core, Trust(settings)
        self._cursors: dict[str, int] = dict(db.execute("SELECT * FROM cursors"))
        self._asked: dict[str, float] = {}
        self._changed: dict[str, float] = dict(
            db.execute("SELECT entry, at FROM lists WHERE origin IS NOT NULL")
        )
        self._entries = Counter(origin for (origin,) in db.execute("SELECT origin FROM lists"))

    def page(self, db: Connection, after: int, upto: int) -> Journal:
        """The next message of our own journal. Only what is on disk is shared, so no number is used twice."""
        entries = own_entries(db, after, upto, MAX_ITEMS)
        upto = entries[-1].sequence if len(entries) == MAX_ITEMS else upto
        return Journal(node=self.node, after=after, upto=upto, items=list(map(self._shared, entries)))

    def take(self, journal: Journal) -> Want | None:
        """Apply what is new in another node's message, or say what to ask it for."""
        node, now = journal.node, time.monotonic()
        if node == self.node or (node not in self._cursors and len(self._cursors) >= MAX_NODES):
            return None
        cursor = self._cursors.setdefault(node, 0)
        if journal.after > cursor:
            if now - self._asked.get(node, -_WANT_SECONDS) < _WANT_SECONDS:
                return None
            self._asked[node] = now
            return Want(node=self.node, of=node, after=cursor)
        for item in journal.items:
            if cursor < item.sequence <= journal.upto:
                cursor = item.sequence
                self._apply(item, node, now)
        if journal.upto > self._cursors[node]:
            self._cursors[node] = journal.upto
            self._core.store.batch.cursors.append((node, journal.upto))
        return None

    def _shared(self, entry: Entry) -> Item:
        """A lesson's fields are pseudonymised already, as the learner of a fleet sees no numbers or names."""
        body, pseudonymise = orjson.loads(entry.body), self._core.gate.pseudonymise
        if entry.kind == "lesson":
            return SharedLesson(
                **body | {"callee": body["callee"] and pseudonymise(body["callee"])}, sequence=entry.sequence
            )
        text, verdict, at = body
        return SharedEntry(
            sequence=entry.sequence,
            at=at,
            entry=text if is_pseudonym(text) else pseudonymise(text),
            verdict=verdict,
        )

    def _apply(self, item: Item, node: str, now: float) -> None:
        core = self._core
        if isinstance(item, SharedLesson):
            verdict = item.outcome is None or item.outcome.unwanted
            weight = self._trust.weight(node, now, verdict)
            lesson = Lesson(
                item.id,
                item.at,
                item.context,
                item.action,
                item.outcome,
                item.spam,
                weight,
                item.callee,
                item.began,
            )
            core.gate.learn(lesson)
            core.store.journal("lesson", lesson, node)
            core.health.counts["fleet_lessons"] += 1
            return
        at, known = min(item.at, time.time()), self._changed.get(item.entry)
        has_room = known is not None or self._entries[node] < MAX_ENTRIES_A_NODE
        if is_pseudonym(item.entry) and has_room and at >= (known or 0):
            self._entries[node] += known is None
            self._changed[item.entry] = at
            core.gate.edit_list(item.entry, item.verdict)
            core.store.batch.list_changes.append((item.entry, item.verdict, at, node))
