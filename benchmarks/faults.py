"""Kills, stops and junk, while SIPp calls through Kamailio. All of it is bounded and stays on loopback."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPException
from pathlib import Path
from random import Random

from benchmarks.callers import mixed_callers
from benchmarks.figure import Figure, megabytes
from spitguard.store.database import reading
from tests.rig import sipp
from tests.rig.invites import invite
from tests.rig.kamailio import hooked, kamailio
from tests.rig.machine import free_port
from tests.rig.service import Service, service

_RATE = 50
_LIMITS = {"sip.max_connections": 50, "hook.max_connections": 50, "http.max_connections": 50}


def write_until_it_dies(running: Service, turn: int) -> tuple[list[str], list[tuple[str, float]]]:
    """The list entries that were acknowledged, and the outcomes with the time of each."""
    entries, outcomes = [], []
    with suppress(OSError, HTTPException):
        for n in range(10_000):
            entries.append(
                running.api("/lists", {"entry": f"+1617{200 + turn}{n:04}", "verdict": "allow"})["entry"]
            )
            decision = running.api("/screen", {"caller": f"+1718{200 + turn}{n:04}"})
            running.api("/outcome", {"id": decision["id"], "answered": True, "talk_seconds": 60})
            outcomes.append((decision["id"], time.monotonic()))
    return entries, outcomes


def kills(folder: Path, count: int) -> list[Figure]:
    port, rng, entries, outcomes = free_port(), Random(7), set(), set()
    settings = hooked(folder, port)
    with (
        sipp.answering(folder) as callee,
        kamailio(folder, port, callee),
        ThreadPoolExecutor(1) as thread,
        sipp.calling(folder, port, mixed_callers(_RATE * 30 * count, 2000), _RATE) as calling,
    ):
        for turn in range(count):
            with service(folder, settings, "--shadow") as running:
                writing = thread.submit(write_until_it_dies, running, turn)
                time.sleep(rng.uniform(0.1, 2.5))
                if turn % 5 == 0:
                    running.process.send_signal(signal.SIGSTOP)
                    time.sleep(0.5)
                running.process.kill()
                died = time.monotonic() - 0.5 * (turn % 5 == 0)
            acknowledged, reported = writing.result()
            entries.update(acknowledged)
            outcomes.update(name for name, at in reported if at < died - 1)
        with service(folder, settings, "--shadow") as running:
            assert not running.api("/status")["problems"]
        calling.process.send_signal(signal.SIGUSR1)  # it places no more calls, and lets the open ones end
        good, failed = calling.finish()
    with reading(running.state) as db:
        unlisted = entries - {entry for (entry,) in db.execute("SELECT entry FROM lists")}
        unlogged = outcomes - {name for (name,) in db.execute("SELECT id FROM calls WHERE answered")}
    return [
        Figure(
            f"{count} kills: lost of {len(entries):,} acknowledged list changes", len(unlisted), "", at_most=0
        ),
        Figure(
            f"{count} kills: lost of {len(outcomes):,} outcomes over a second old",
            len(unlogged),
            "",
            at_most=0,
        ),
        Figure(f"{count} kills: failed of {good + failed:,} calls through Kamailio", failed, "", at_most=0),
    ]


def junk_round(rng: Random, sip: int, http: int, hook: Path) -> None:
    """Ten times the limits of connections, message size and header count, and 2,000 broken datagrams."""
    broken = invite().replace(b"Max-Forwards:", b"Max-Forwards").replace(b":5060;", b":5060;rport;")
    junk = [b"x" * 655_350, broken.replace(b"\r\nFrom", b"\r\nA: b" * 2560 + b"\r\nFrom")]
    targets = [
        (socket.AF_INET, ("127.0.0.1", sip)),
        (socket.AF_INET, ("127.0.0.1", http)),
        (socket.AF_UNIX, str(hook)),
    ]
    for family, address in targets:
        with ExitStack() as stack:
            for n in range(10 * _LIMITS["sip.max_connections"]):
                with suppress(OSError):
                    connection = stack.enter_context(socket.socket(family))
                    connection.settimeout(0.2)
                    connection.connect(address)
                    connection.sendall(junk[n] if n < 2 else broken[:60])
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        for n in range(2000):
            udp.sendto(rng.choice([rng.randbytes(1400), broken]) if n % 100 else junk[1], ("127.0.0.1", sip))
            time.sleep(0.0002)


def flood(folder: Path, seconds: int) -> list[Figure]:
    port, rng, sizes, hook = free_port(), Random(7), [], folder / "hook.sock"
    with sipp.answering(folder) as callee:
        settings = hooked(folder, callee, **_LIMITS, **{"sip.listen": f"127.0.0.1:{port}"})
        with (
            service(folder, settings, "--shadow", state="flooded") as running,
            sipp.calling(folder, port, mixed_callers(10 * seconds, 1000), 10) as calling,
        ):
            while calling.process.poll() is None:
                junk_round(rng, port, running.http, hook)
                sizes.append(megabytes(running.process.pid))
            good, failed = calling.finish()
            refused = running.metric("sip_malformed")
    growth = sizes[-1] - sizes[len(sizes) // 2]
    return [
        Figure(
            f"{refused:,.0f} junk messages: failed of {good + failed:,} good calls", failed, "", at_most=0
        ),
        Figure(f"memory gained in the flood's second half, to {sizes[-1]:.0f} MB", growth, "MB", at_most=10),
    ]


def run(folder: Path, quick: bool) -> list[Figure]:
    return kills(folder, 3 if quick else 50) + flood(folder, 4 if quick else 90)
