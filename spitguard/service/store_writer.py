"""Keeps a running service's state on disk, from a thread, so that no call ever waits for the disk."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import orjson
from pydantic import Field

from spitguard.screening.decision import Decision
from spitguard.screening.gatekeeper import Gatekeeper
from spitguard.service.forked import in_a_copy
from spitguard.service.health import Health
from spitguard.store import edits, learned, log_writing, replication, shared_lists
from spitguard.store.database import (
    Damaged,
    abandon,
    as_json,
    fact,
    open_for_writing,
    plain_errors,
    set_facts,
    transaction,
)
from spitguard.store.directory import claimed
from spitguard.strict import StrictModel

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.2
MAX_UNWRITTEN = 200_000
"""Rows of each kind that may wait in memory for a disk that is full."""
_SNAPSHOT_ENTRIES, _SNAPSHOT_SECONDS = 10_000, 600
_TIDY_SECONDS, _TIDY_ROWS = 2, 10_000
_REQUESTS_AT_ONCE = 500


class StoreSettings(StrictModel):
    directory: Path | None = Field(
        None,
        description="The state directory. When not set, systemd's, or /var/lib/spitguard if it is writable, "
        "or ~/.local/state/spitguard.",
    )
    retention_days: float = Field(90, gt=0, description="How long calls stay in the log.")


@dataclass
class Batch:
    """What the next transaction writes."""

    decided: list[tuple[Decision, str | None]] = field(default_factory=list)
    told: list[tuple[int, float, learned.Kind, str | None, Any]] = field(default_factory=list)
    calls: list[log_writing.CallRows] = field(default_factory=list)
    not_tested: list[tuple[str, str]] = field(default_factory=list)
    not_connected: list[tuple[str, str]] = field(default_factory=list)
    outcomes: list[tuple[Any, ...]] = field(default_factory=list)
    entries: list[learned.Entry] = field(default_factory=list)
    cursors: list[replication.Cursor] = field(default_factory=list)

    def spell(self) -> None:
        """Turn what was decided and told into rows. Done here, all at once, it holds up no call."""
        self.calls += starmap(log_writing.call_rows, self.decided)
        self.entries += [learned.Entry(*it[:4], as_json(it[4])) for it in self.told]
        self.decided, self.told = [], []

    def put_back(self, earlier: "Batch") -> None:
        for name, rows in vars(self).items():
            rows[:] = [*getattr(earlier, name), *rows][-MAX_UNWRITTEN:]


class StoreWriter:
    def __init__(self, directory: Path, settings: StoreSettings, gate: Gatekeeper) -> None:
        self.directory, self.gate = directory, gate
        self.batch = Batch()
        self.problem: str | None = None
        """Why nothing is being saved."""
        self.node: str | None = None
        """This directory's name in a fleet. None if the state could not be read."""
        self.journal_seconds = 0.0
        """How long entries are kept after a snapshot has made them needless here."""
        self.written = 0
        """The last sequence number that is on disk."""
        self.opened_at = 0
        """What `written` was when the state was loaded."""
        self.on_written: list[Callable[[], None]] = []
        self._retention = settings.retention_days * 86_400
        self._db: Connection | None = None
        self._sequence = self._snapshot_sequence = self._taken = 0
        self._snapshot_at = self._tidied_at = time.monotonic()
        self._snapshot: tuple[int, asyncio.Future[bytes]] | None = None
        self._thread = ThreadPoolExecutor(1, "store")
        self._turn = asyncio.Lock()

    def open(self) -> None:
        """Load what was learned. A StoreError leaves the service running, with nothing saved."""
        self._db = db = open_for_writing(self.directory, claimed=True)
        with plain_errors(self.directory):
            self._sequence = self.written = learned.restore(db, self.directory, self.gate)
            self.opened_at = self.written
            self._snapshot_sequence = db.execute("SELECT total(sequence) FROM snapshot").fetchone()[0]
            self.node = fact(db, "node")
            for self._taken, kind, body in edits.waiting_requests(db, 0, -1):
                self._take_up(kind, body)

    @property
    def is_open(self) -> bool:
        return bool(self._db and self.node)

    def journal(self, kind: learned.Kind, body: Any, origin: str | None = None) -> None:
        """`body` must not change afterwards."""
        self._sequence += 1
        self.batch.told.append((self._sequence, time.time(), kind, origin, body))

    async def flush(self, last: bool = False) -> None:
        """Write what is waiting, and take up the edits that people have made."""
        async with self._turn:
            while await self._flush(last):
                pass

    def fail(self, error: OSError) -> None:
        if self.problem != str(error):
            log.error("%s. Calls go on, but nothing is being saved.", error)
        self.problem = str(error)
        if isinstance(error, Damaged) and self._db:
            abandon(self._db, self.directory)
            self._db = None

    def close(self) -> None:
        self._thread.shutdown()
        if self._db:
            self._db.close()

    async def _flush(self, last: bool) -> bool:
        """True if there is more to write at once."""
        snapshot = await self._next_snapshot(last)
        batch, self.batch, sequence = self.batch, Batch(), self._sequence
        if not self.is_open:
            return False
        loop = asyncio.get_running_loop()
        try:
            requests = await loop.run_in_executor(self._thread, self._write, batch, self._taken, snapshot)
        except OSError as error:
            self.fail(error)
            self.batch.put_back(batch)
            return False
        if self.problem and any(vars(batch).values()):
            log.warning("%s can be written again.", self.directory)
            self.problem = None
        self.written = sequence
        for listener in self.on_written:
            listener()
        for self._taken, kind, body in requests:
            self._take_up(kind, body)
        return bool(requests)

    def _take_up(self, kind: learned.Kind, body: bytes) -> None:
        request = orjson.loads(body)
        learned.apply(self.gate, kind, request)
        self.journal(kind, request)

    async def _next_snapshot(self, last: bool) -> tuple[int, bytes] | None:
        """Begin a snapshot when one is due, and give it once it is made."""
        behind = self._sequence - self._snapshot_sequence
        stale = last or time.monotonic() - self._snapshot_at > _SNAPSHOT_SECONDS
        try:
            if self._db and not self._snapshot and (behind >= _SNAPSHOT_ENTRIES or (behind and stale)):
                self._snapshot_sequence, self._snapshot_at = self._sequence, time.monotonic()
                self._snapshot = self._sequence, in_a_copy(lambda: orjson.dumps(self.gate.dump()))
            if self._snapshot and (last or self._snapshot[1].done()):
                (sequence, making), self._snapshot = self._snapshot, None
                return sequence, await making
        except OSError as error:
            log.error("no snapshot was made, and the journal grows meanwhile: %s", error)
        return None

    def _write(
        self, batch: Batch, taken: int, snapshot: tuple[int, bytes] | None
    ) -> list[tuple[int, learned.Kind, bytes]]:
        db = self._db
        assert db
        batch.spell()
        tidy = time.monotonic() - self._tidied_at > _TIDY_SECONDS
        with plain_errors(self.directory):
            requests = edits.waiting_requests(db, taken, _REQUESTS_AT_ONCE)
            if not (tidy or snapshot or any(vars(batch).values())):
                return requests
            with transaction(db):
                log_writing.add_calls(db, batch.calls)
                log_writing.add_not_tested(db, batch.not_tested)
                log_writing.add_not_connected(db, batch.not_connected)
                log_writing.add_outcomes(db, batch.outcomes)
                learned.append(db, batch.entries)
                replication.save_cursors(db, batch.cursors)
                db.execute("DELETE FROM requests WHERE n <= ?", (taken,))
                if snapshot:
                    learned.save_snapshot(db, *snapshot)
                if tidy:
                    self._tidied_at = time.monotonic()
                    log_writing.expire(db, time.time() - self._retention, _TIDY_ROWS)
                    kept = min(self.journal_seconds, self._retention)
                    learned.prune_journal(db, time.time() - kept, _TIDY_ROWS)
        return requests

    def note_region(self) -> None:
        """So that commands spell numbers as the service does."""
        if self._db and self.node:
            with plain_errors(self.directory), transaction(self._db):
                set_facts(self._db, {"region": self.gate.settings.region})
                if key := self.gate.settings.fleet_key:
                    edits.request_changes(self._db, shared_lists.note_key(self._db, key))


@asynccontextmanager
async def writing_state(
    directory: Path, settings: StoreSettings, gate: Gatekeeper, health: Health
) -> AsyncIterator[StoreWriter]:
    store = StoreWriter(directory, settings, gate)
    health.checks.append(lambda: store.problem)

    async def flush_for_ever() -> None:
        while True:
            await asyncio.shield(store.flush())
            await asyncio.sleep(FLUSH_SECONDS)

    with ExitStack() as stack:
        stack.enter_context(claimed(directory))
        stack.callback(store.close)
        try:
            store.open()
            store.note_region()
        except OSError as error:
            store.fail(error)
        try:
            async with health.supervised("saving", flush_for_ever):
                yield store
        finally:
            await store.flush(last=True)
