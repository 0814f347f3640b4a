"""Starts a speech worker, and talks to it."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from tempfile import TemporaryFile
from typing import IO, Any

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Without these four, each thread keeps the most memory that it ever needed.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": "32000000",
    "MALLOC_TRIM_THRESHOLD_": "64000000",
    "MKL_DISABLE_FAST_MM": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


class WorkerError(Exception):
    """Says why a worker ended, or was given up."""


class Worker:
    def __init__(self, process: "subprocess.Popen[bytes]", output: IO[bytes]) -> None:
        self._process, self._output = process, output
        self.pid = process.pid

    async def ended(self) -> None:
        """WorkerError unless it ended well."""
        while (status := self._process.poll()) is None:
            await asyncio.sleep(0.1)
        if status < 0:
            raise WorkerError(f"it was ended by signal {-status}")
        if status:
            self._output.seek(0)
            said = self._output.read().decode(errors="replace").splitlines()
            raise WorkerError(said[-1] if said else f"it ended with status {status}")


@asynccontextmanager
async def spawned(*words: object, sockets: Sequence[socket.socket] = ()) -> AsyncIterator[Worker]:
    """The sockets become the worker's alone. uvloop's own subprocesses would fork, while calls wait."""
    descriptors = [one.fileno() for one in sockets]
    command = [
        sys.executable,
        "-P",
        "-m",
        "spitguard.service.speech.worker",
        *map(str, (*words, *descriptors)),
    ]
    with TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=descriptors,
            process_group=0,  # Ctrl-C is for the service, which may have calls to finish
            env=os.environ | _ENVIRONMENT,
        )
        with process:
            try:
                for one in sockets:
                    one.close()
                yield Worker(process, output)
            finally:
                process.kill()
                while process.poll() is None:
                    await asyncio.sleep(0.01)


class Connection:
    """Our end of one of the worker's sockets. ConnectionError when the worker has gone."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def ask(self, ulaw: bytes, *arguments: object) -> Any:
        self._writer.write(json.dumps([len(ulaw), *arguments]).encode() + b"\n" + ulaw)
        return await self.reply()

    async def reply(self) -> Any:
        line = await self._reader.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError
        return json.loads(line)


@asynccontextmanager
async def connection() -> AsyncIterator[tuple[Connection, socket.socket]]:
    """Our end, and the socket to give to the worker."""
    ours, theirs = socket.socketpair()
    with theirs:
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        try:
            yield Connection(reader, writer), theirs
        finally:
            writer.transport.abort()
