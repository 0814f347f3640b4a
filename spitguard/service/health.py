"""How the service is doing: what it counts, what is wrong, and the tasks that must keep running."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

log = logging.getLogger(__name__)

RECOVERY_SECONDS = 60
"""How long a task that failed must run before it counts as well again."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0


@dataclass
class Gauge:
    meaning: str
    read: Callable[[], int] = int


class Health:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.checks: list[Callable[[], str | None]] = []
        """Each gives a sentence for the operator while something is wrong."""
        self.gauges = {
            "open_calls": Gauge("Calls that pass through the service."),
            "tests": Gauge("Tests in progress."),
        }
        self.faults = 0
        self._failed: dict[str, tuple[float, str]] = {}

    @property
    def problems(self) -> list[str]:
        since = asyncio.get_running_loop().time() - RECOVERY_SECONDS
        failed = [problem for at, problem in self._failed.values() if at > since]
        return [*filter(None, (check() for check in self.checks)), *failed]

    def fault(self, doing: str) -> None:
        """Count the exception that is being handled. The 1st, 2nd, 4th and so on are logged."""
        self.faults += 1
        if self.faults.bit_count() == 1:
            log.exception("fault %d, in %s", self.faults, doing)

    @asynccontextmanager
    async def supervised(self, doing: str, work: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """Run `work` for as long as the block lasts. If it raises, that is a problem, and it starts again."""
        task = asyncio.create_task(self._keep_running(doing, work))
        try:
            yield
        finally:
            while not task.done():  # a library may swallow a cancellation
                task.cancel()
                await asyncio.wait([task], timeout=0.2)

    async def _keep_running(self, doing: str, work: Callable[[], Awaitable[None]]) -> None:
        loop, pause = asyncio.get_running_loop(), _FIRST_PAUSE
        while True:
            try:
                return await work()
            except Exception as error:
                self.fault(doing)
                name = type(error).__name__
                self._failed[doing] = loop.time(), f"A fault ({name}) interrupted {doing}; see the log."
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
