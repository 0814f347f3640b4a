"""A node's link to the broker. Nothing here is ever waited for by a call."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiomqtt

from spitguard.service.config import Config
from spitguard.service.core import ScreeningService
from spitguard.service.fleet.client import Client
from spitguard.service.fleet.events import Events
from spitguard.service.fleet.messages import Journal, Seal, Want
from spitguard.service.fleet.replication import Replication
from spitguard.service.fleet.settings import FleetSettings
from spitguard.store.database import reading

log = logging.getLogger(__name__)

JOURNAL_SECONDS = 2 * 86_400
"""How long a node may be away and still catch up on all that it missed."""
HEARTBEAT_SECONDS = 2.0
_LONGEST_RETRY = 5.0
_PAGE_GAP, _IDLE_GAP = 0.02, 0.05


class Node:
    def __init__(self, settings: FleetSettings, core: ScreeningService) -> None:
        assert core.gate.settings.fleet_key
        self.connected = False
        self._settings, self._core, self._tls = settings, core, settings.tls_context()
        self._seal = Seal(core.gate.settings.fleet_key)
        with reading(core.store.directory) as db:
            self._replication = Replication(settings, core, db)
        self._events = Events(core.gate, self._replication.node, settings.reveal_callers)
        self._sent = core.store.written
        self._wanted_from: int | None = None

    async def run(self) -> None:
        """aiomqtt does not reconnect, so this does."""
        pause, complained = 0.1, False
        while True:
            try:
                client = Client(self._settings, self._replication.node, self._tls)
                async with client, asyncio.TaskGroup() as tasks:
                    await client.subscribe(f"{self._settings.topic}/+/sync")
                    self.connected, pause, complained = True, 0.1, False
                    log.info("joined the fleet as %s", self._replication.node)
                    tasks.create_task(self._listen(client))
                    tasks.create_task(self._share(client))
                    tasks.create_task(self._announce(client))
            except* (aiomqtt.MqttError, OSError) as errors:
                if not complained:
                    log.warning(
                        "the fleet's broker cannot be reached (%s); trying again", errors.exceptions[0]
                    )
                complained = True
            finally:
                self.connected = False
            await asyncio.sleep(pause := min(2 * pause, _LONGEST_RETRY))

    async def _listen(self, client: Client) -> None:
        async for received in client.messages:
            try:
                message = self._seal.open(received.payload)
                if received.topic.value != self._topic("sync", message.node):
                    raise ValueError("it is on another node's topic")
            except ValueError:
                self._core.health.counts["fleet_malformed"] += 1
            else:
                if isinstance(message, Journal):
                    if want := self._replication.take(message):
                        await self._say(client, want)
                elif message.of == self._replication.node:
                    self._wanted_from = min(
                        message.after, self._sent if self._wanted_from is None else self._wanted_from
                    )
            await asyncio.sleep(0)

    async def _share(self, client: Client) -> None:
        """What is new goes out first, so that one node's catching up holds back no other."""
        said = 0.0
        resending: int | None = None
        while True:
            written = self._core.store.written
            if self._sent < written or time.monotonic() - said > HEARTBEAT_SECONDS:
                self._sent, said = await self._send_page(client, self._sent, written), time.monotonic()
            if self._wanted_from is not None:
                resending = self._wanted_from if resending is None else min(resending, self._wanted_from)
                self._wanted_from = None
            if resending is not None:
                reached = await self._send_page(client, resending, self._sent)
                resending = reached if reached < self._sent else None
            await asyncio.sleep(_PAGE_GAP if resending is not None or self._sent < written else _IDLE_GAP)

    async def _send_page(self, client: Client, after: int, upto: int) -> int:
        def read() -> Journal:
            with reading(self._core.store.directory) as db:
                return self._replication.page(db, after, upto)

        journal = await asyncio.to_thread(read)
        await self._say(client, journal)
        return journal.upto

    async def _announce(self, client: Client) -> None:
        waiting = self._events.waiting
        while True:
            while waiting:
                kind, payload = waiting.popleft()
                await client.publish(self._topic(kind), payload)
            await asyncio.sleep(_IDLE_GAP)

    async def _say(self, client: Client, message: Journal | Want) -> None:
        await client.publish(self._topic("sync"), self._seal.close(message))

    def _topic(self, kind: str, node: str | None = None) -> str:
        return f"{self._settings.topic}/{node or self._replication.node}/{kind}"


@asynccontextmanager
async def serving(config: Config, core: ScreeningService) -> AsyncIterator[Node | None]:
    if not core.store.is_open:
        log.error("this node stays out of the fleet, as its state cannot be read")
        yield None
        return
    core.store.journal_seconds = JOURNAL_SECONDS
    node = Node(config.fleet, core)
    core.health.checks.append(lambda: None if node.connected else "The fleet's broker cannot be reached.")
    async with core.health.supervised("the fleet's link", node.run):
        yield node
