"""Reading a large, changing model without holding up calls: a forked child reads its own copy."""

import asyncio
import os
import signal
import warnings
from collections.abc import Callable
from typing import NoReturn


def in_a_copy(work: Callable[[], bytes]) -> "asyncio.Future[bytes]":
    """What `work` makes of this process's memory as it stands at this very moment.

    The child has only the calling thread, so `work` must take no lock: no logging, imports or SQLite.
    """
    source, sink = os.pipe()
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if child == 0:
            _be_the_child(work, sink)
    except OSError:
        os.close(source)
        raise
    finally:
        os.close(sink)
    return asyncio.get_running_loop().run_in_executor(None, _collect, child, source)


def _be_the_child(work: Callable[[], bytes], sink: int) -> NoReturn:
    status = 1
    try:
        signal.set_wakeup_fd(-1)
        # The parent's ports and its claim on the directory must not outlive it.
        os.closerange(3, sink)
        os.closerange(sink + 1, os.sysconf("SC_OPEN_MAX"))
        os.nice(10)
        with os.fdopen(sink, "wb") as pipe:
            pipe.write(work())
        status = 0
    finally:
        os._exit(status)


def _collect(child: int, source: int) -> bytes:
    with os.fdopen(source, "rb") as pipe:
        data = pipe.read()
    if status := os.waitpid(child, 0)[1]:
        raise OSError(f"the process that copies the model ended with status {status}")
    return data
