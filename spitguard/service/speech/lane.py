"""A bounded queue of jobs of one kind, which outlasts the workers that take from it."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import Any

from spitguard.media.g711 import RATE
from spitguard.service.speech.process import Connection, WorkerError

HUNG_SECONDS = 20
"""A worker is hung when a job has taken this much longer than its audio lasts.

Each further try is given as long again, in case the machine is only busy.
"""
_TRIES = 3


@dataclass
class _Job:
    ulaw: bytes
    arguments: tuple[object, ...]
    result: "asyncio.Future[Any]"
    tries: int = 0


class Lane:
    def __init__(self, most: int) -> None:
        self._most = most
        self._jobs: deque[_Job] = deque()
        self._arrived = asyncio.Event()

    def __len__(self) -> int:
        return len(self._jobs)

    @property
    def full(self) -> bool:
        return len(self) >= self._most

    async def ask(self, ulaw: bytes, *arguments: object) -> Any:
        """The worker's reply, or None if the job is given up."""
        job = _Job(ulaw, arguments, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self._arrived.set()
        return await job.result

    async def feed(self, worker: Connection) -> None:
        """A job stays first until it is done, so the next worker tries it again."""
        while True:
            await self._arrived.wait()
            job, reply = self._jobs[0], None
            job.tries += 1
            if not job.result.done() and job.tries <= _TRIES:
                try:
                    async with asyncio.timeout(job.tries * (HUNG_SECONDS + len(job.ulaw) / RATE)):
                        reply = await worker.ask(job.ulaw, *job.arguments)
                except TimeoutError:
                    raise WorkerError("it hung") from None
                except ConnectionError:
                    return  # how the worker ended tells why
            self._finish(reply)

    def give_up(self) -> None:
        while self._jobs:
            self._finish(None)

    def _finish(self, reply: Any) -> None:
        job = self._jobs.popleft()
        if not self._jobs:
            self._arrived.clear()
        if not job.result.done():
            job.result.set_result(reply)
