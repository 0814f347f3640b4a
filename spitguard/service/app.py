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
from spitguard.service.config import Config
from spitguard.service.desk import Desk
from spitguard.service.hook import Hook, serving_hook
from spitguard.service.keeper import keeping
from spitguard.service.marks import Marks
from spitguard.service.phone.audio_pool import AudioPool
from spitguard.service.phone.next_hop import resolve
from spitguard.service.phone.switchboard import Switchboard, serving_sip
from spitguard.service.web.server import serving_web
from spitguard.service.web.site import Site
from spitguard.store.directory import default_directory

log = logging.getLogger(__name__)


@dataclass
class Service:
    desk: Desk
    board: Switchboard | None
    site: Site


@asynccontextmanager
async def started(config: Config, simulated: bool = False) -> AsyncIterator[Service]:
    next_hop = resolve(config.sip.next_hop)[0] if config.sip.next_hop else None
    gate = Gatekeeper(config.screening_for(next_hop))
    gate.on_drift.append(lambda event: log.warning("drift: %s", event.summary))
    async with AsyncExitStack() as stack:
        directory = config.store.directory or default_directory()
        keeper = await stack.enter_async_context(keeping(directory, config.store, gate))
        desk, marks, board = Desk(keeper, config.shadow), Marks(), None
        site = Site(desk, simulated=simulated)
        if config.fleet.broker:
            from spitguard.service.fleet.node import joining_fleet  # slow to import, and most do without

            site.fleet = await stack.enter_async_context(joining_fleet(config.fleet, desk))
        if config.sip.listen:
            pool = AudioPool(config.audio, gate.settings.trunks)
            sip = serving_sip(config.sip, desk, pool, marks if config.hook.socket else None)
            site.board = board = await stack.enter_async_context(sip)
            log.info("taking calls on %s for %s", config.sip.listen, config.sip.next_hop)
        if config.hook.socket:
            site.hook = await stack.enter_async_context(serving_hook(config.hook, Hook(desk, marks, board)))
            log.info("answering Kamailio on %s", config.hook.socket)
        await stack.enter_async_context(serving_web(config.http, site))
        if desk.hands_off:
            log.warning("every call rings, because %s", desk.hands_off)
        yield Service(desk, board, site)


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
        log.info("ready, with its state in %s", service.desk.keeper.directory)
        await signals.get()
        if service.board:
            await _drain(service.board, signals)
        if task:
            task.cancel()


async def _drain(board: Switchboard, signals: "asyncio.Queue[None]") -> None:
    board.draining = True
    if board.calls:
        log.info("waiting for %d calls to end; a second signal ends them now", len(board.calls))
    with suppress(TimeoutError):
        async with asyncio.timeout(board.settings.drain_seconds):
            while board.calls and signals.empty():
                await asyncio.sleep(0.05)
