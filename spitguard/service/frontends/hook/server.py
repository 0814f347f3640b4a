"""The Unix socket on which Kamailio's hook is answered."""

import asyncio
import grp
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

from spitguard.service.config import Config
from spitguard.service.core import ScreeningService
from spitguard.service.frontends.hook.protocol import Hook
from spitguard.service.health import Gauge

log = logging.getLogger(__name__)

MAX_LINE = 100_000


class _Client(asyncio.Protocol):
    def __init__(self, hook: Hook, clients: dict["_Client", asyncio.Transport], limit: int) -> None:
        self._hook, self._clients, self._limit = hook, clients, limit
        self._rest = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = self._clients[self] = cast(asyncio.Transport, transport)
        if len(self._clients) > self._limit:
            self._clients.pop(next(iter(self._clients))).abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._clients.pop(self, None)

    def pause_writing(self) -> None:
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        try:
            for line in lines:
                if (reply := self._hook.answer(line)) and not self._transport.is_closing():
                    self._transport.write(reply.encode() + b"\n")
            if len(self._rest) > MAX_LINE:
                raise ValueError("the line is too long")
        except ValueError:
            self._hook.core.health.counts["hook_malformed"] += 1
            self._transport.abort()


@asynccontextmanager
async def serving(config: Config, core: ScreeningService) -> AsyncIterator[None]:
    settings, path, hook = config.hook, config.hook.socket, Hook(core)
    assert path
    try:
        group = grp.getgrnam(settings.group).gr_gid if settings.group else -1
    except KeyError:
        raise ValueError(f"hook.group: there is no group {settings.group!r}") from None
    if path.exists() and (not path.is_socket() or await _is_live(str(path))):
        raise ValueError(f"hook.socket: {path} is in use")
    clients: dict[_Client, asyncio.Transport] = {}
    draft = path.with_name(f".{os.getpid()}")  # so that the socket never appears with a wider mode
    mask = os.umask(0o117)
    try:
        server = await asyncio.get_running_loop().create_unix_server(
            lambda: _Client(hook, clients, settings.max_connections), str(draft)
        )
        os.chown(draft, -1, group)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise ValueError(f"hook.socket: cannot make {path}: {error.strerror}") from None
    finally:
        os.umask(mask)

    def problem() -> str | None:
        if not path.exists():
            return f"The hook's socket, {path}, is gone. Restart the service."
        return None if clients else f"Kamailio is not connected to {path}, so no call is screened."

    core.health.checks.append(problem)
    core.health.gauges["hook_up"] = Gauge("1 while Kamailio is connected.", lambda: not problem())
    log.info("answering Kamailio on %s", path)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        server.close()
        for transport in list(clients.values()):
            transport.abort()


async def _is_live(path: str) -> bool:
    try:
        _, writer = await asyncio.open_unix_connection(path)
    except OSError:
        return False
    writer.close()
    return True
