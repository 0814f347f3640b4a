"""Slow work, kept out of the way of calls and their audio."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from spitguard.service.frontends.web.replies import Refusal

Result = TypeVar("Result")

MAX_WAITING = 32
_THREADS = 2


class Workers:
    """Threads of their own, so that no query stands in line before the store's writes or a name lookup."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "web")
        self._waiting = 0

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        if self._waiting >= MAX_WAITING:
            raise Refusal(503, f"{MAX_WAITING} queries are waiting already", {"Retry-After": "1"})
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        finally:
            self._waiting -= 1

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
