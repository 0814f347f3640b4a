"""What tests ask of the machine: programs, samples, ports and child processes."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def missing(reason):
    """Skip, except in CI, where everything is installed and a skip would hide a fault."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    return path or missing(f"{name} is not installed")


def samples(folder):
    """A folder of public SIP samples. They are other people's files, so they live beside the checkout."""
    path = ROOT.parent / "shared" / "samples" / folder
    return path if path.is_dir() else pytest.skip(f"the public samples are not at {path}")


def free_port():
    """A loopback port that is free for both TCP and UDP."""
    for _ in range(100):
        with suppress(OSError), socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            tcp.bind(("127.0.0.1", 0))
            udp.bind(tcp.getsockname())
            return tcp.getsockname()[1]
    raise OSError("no free port")


def wait_for(condition, what, seconds=30):
    """Poll until `condition()` gives something true, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return result


@contextmanager
def running(command, log, **options):
    """A child process that writes to `log` and is ended, by its id, when the block is left."""
    with Path(log).open("ab") as output:
        child = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(10)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
