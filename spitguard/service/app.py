"""Starts the parts of the service that the settings call for, and stops them in good order."""

import asyncio
import gc
import logging
import resource
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import uvloop

from spitguard.screening.gatekeeper import Gatekeeper
from spitguard.service.calls.audio_pool import AudioPool
from spitguard.service.calls.handoff import HandoffTokens
from spitguard.service.calls.next_hop import resolve
from spitguard.service.config import Config
from spitguard.service.core import ScreeningService
from spitguard.service.frontends.b2bua.server import B2bua, serving_sip
from spitguard.service.frontends.hook.server import Hook, serving_hook
from spitguard.service.frontends.web.backend import Site
from spitguard.service.frontends.web.server import serving_web
from spitguard.service.store_writer import writing_state
from spitguard.store.directory import default_directory

log = logging.getLogger(__name__)


@dataclass
class Service:
    core: ScreeningService
    b2bua: B2bua | None
    site: Site


@asynccontextmanager
async def started(config: Config, simulated: bool = False) -> AsyncIterator[Service]:
    next_hop = resolve(config.sip.next_hop)[0] if config.sip.next_hop else None
    gate = Gatekeeper(config.screening_for(next_hop))
    gate.on_drift.append(lambda event: log.warning("drift: %s", event.summary))
    async with AsyncExitStack() as stack:
        directory = config.store.directory or default_directory()
        store = await stack.enter_async_context(writing_state(directory, config.store, gate))
        core, marks, b2bua = ScreeningService(store, config.shadow), HandoffTokens(), None
        site = Site(core, simulated=simulated)
        if config.fleet.broker:
            from spitguard.service.fleet.node import joining_fleet  # slow to import, and most do without

            site.fleet = await stack.enter_async_context(joining_fleet(config.fleet, core))
        if config.sip.listen:
            pool = AudioPool(config.audio, gate.settings.trunks)
            sip = serving_sip(config.sip, core, pool, marks if config.hook.socket else None)
            site.b2bua = b2bua = await stack.enter_async_context(sip)
            log.info("taking calls on %s for %s", config.sip.listen, config.sip.next_hop)
        if config.hook.socket:
            site.hook = await stack.enter_async_context(serving_hook(config.hook, Hook(core, marks, b2bua)))
            log.info("answering Kamailio on %s", config.hook.socket)
        await stack.enter_async_context(serving_web(config.http, site))
        if core.hands_off:
            log.warning("every call rings, because %s", core.hands_off)
        yield Service(core, b2bua, site)


def run(
    config: Config, alongside: Callable[[Service], Awaitable[None]] | None = None, simulated: bool = False
) -> None:
    """Serve until a stop signal."""
    with suppress(ValueError, OSError):  # each test and each connection takes a file descriptor
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    sys.setswitchinterval(0.0005)  # how long a call can wait for a thread that holds the interpreter
    uvloop.run(_serve(started(config, simulated), alongside))


async def _serve(
    starting: AbstractAsyncContextManager[Service], alongside: Callable[[Service], Awaitable[None]] | None
) -> None:
    signals: asyncio.Queue[None] = asyncio.Queue()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, None)
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGHUP, log.warning, "SIGHUP changes nothing: the settings are read at the start"
    )
    gc.disable()
    async with starting as service:
        gc.freeze()  # so that no collection walks all that was loaded while a call waits
        gc.set_threshold(2000, 10, 100)
        gc.enable()
        task = asyncio.ensure_future(alongside(service)) if alongside else None
        log.info("ready, with its state in %s", service.core.store.directory)
        await signals.get()
        if service.b2bua:
            await _drain(service.b2bua, signals)
        if task:
            task.cancel()


async def _drain(b2bua: B2bua, signals: "asyncio.Queue[None]") -> None:
    b2bua.draining = True
    if b2bua.calls:
        log.info("waiting for %d calls to end; a second signal ends them now", len(b2bua.calls))
    with suppress(TimeoutError):
        async with asyncio.timeout(b2bua.settings.drain_seconds):
            while b2bua.calls and signals.empty():
                await asyncio.sleep(0.05)
