"""A long-running site: reading its log, and starting with its model."""

import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from threading import get_ident

from benchmarks.figure import Figure, measured, wall_seconds
from spitguard import Gatekeeper
from spitguard.store import log_writing, recovery, snapshot
from spitguard.store.database import reading, transaction, writing
from spitguard.store.warm_start import learning_into
from spitsim.runner import run as simulate
from spitsim.scenario import load_scenario
from tests.rig.service import COMMAND, service, spitguard

_PAGES = {
    "overview": ["/status", "/counts?span=month", "/calls?limit=8&result=stopped", "/campaigns"],
    "calls": ["/calls"],
    "a search that finds nothing": ["/calls?search=nobody"],
    "a filter that finds nothing": ["/calls?result=blocked"],
    "review": ["/review?limit=25"],
    "campaigns": ["/campaigns", "/drift"],
    "balls": ["/balls"],
    "lists": ["/lists"],
}
_DAYS = 80


def fill(state: Path, learned: int, logged: int) -> None:
    """The model learns from `learned` calls. The log repeats the last of them over `_DAYS` days."""
    seen = []
    with learning_into(state, gate := Gatekeeper()):
        scenario = load_scenario("office", {"calls": learned})
        simulate(
            scenario, 7, gate=gate, watch=lambda *pair: pair[0].index >= learned - 5000 and seen.append(pair)
        )
    start, gap = time.time() - _DAYS * 86_400, _DAYS * 86_400 / logged
    with writing(state) as db:
        for first in range(0, logged, len(seen)):
            made = [
                (replace(one, id=f"{n:019x}", at=start + n * gap), call.outcome(one.action))
                for n, (call, one) in enumerate(seen, first)
            ]
            with transaction(db):
                log_writing.add_calls(db, [log_writing.call_rows(one, None) for one, _ in made])
                log_writing.add_outcomes(db, [log_writing.outcome_row(one.id, end) for one, end in made])


def longest_wait_for_a_snapshot(state: Path) -> float:
    """The most CPU seconds that a snapshot's thread takes between two turns of ours; the median of five."""
    with reading(state) as db:
        recovery.restore(db, gate := Gatekeeper())
    sys.setswitchinterval(0.0005)  # these three as the service has them
    gc.freeze()
    gc.set_threshold(2000, 10, 100)
    waits = []
    with ThreadPoolExecutor(1) as thread:
        clock = time.pthread_getcpuclockid(thread.submit(get_ident).result())
        for _ in range(5):
            woke = [time.clock_gettime(clock)]
            making = thread.submit(snapshot.encode, gate)
            while not making.done():
                time.sleep(0.001)
                woke.append(time.clock_gettime(clock))
            waits.append(max((b - a for a, b in pairwise(woke)), default=0))
    return median(waits)


def relearning(folder: Path) -> float:
    with writing(folder / "state") as db:
        db.execute("DELETE FROM snapshot")
    began = time.monotonic()
    with service(folder):
        return time.monotonic() - began


def importing(folder: Path, entries: int) -> float:
    (file := folder / "spam.csv").write_text("".join(f"Someone,+1312{2000000 + n}\n" for n in range(entries)))
    return measured([*COMMAND, "block", "--file", file, "--state", folder / "lists"])[1]


def run(folder: Path, quick: bool) -> list[Figure]:
    learned, logged = (1000, 1000) if quick else (100_000, 1_000_000)
    fill(folder / "state", learned, logged)
    figures = [Figure("--help", wall_seconds(partial(spitguard, "--help")), "s", at_most=0.3)]
    began = time.monotonic()
    with service(folder) as running:
        ready, balls = time.monotonic() - began, running.api("/status")["balls"]
        figures.append(Figure(f"start with {balls:,} balls", ready, "s", at_most=2))
        for name, paths in _PAGES.items():
            seconds = sum(wall_seconds(partial(running.api, path)) for path in paths)
            figures.append(Figure(f"{logged:,} calls logged: {name}", 1000 * seconds, "ms", at_most=200))
        seconds = wall_seconds(partial(spitguard, "calls", "--state", running.state))
    return [
        *figures,
        Figure(f"{logged:,} calls logged: `spitguard calls`", 1000 * seconds, "ms", at_most=200),
        Figure(
            "a snapshot holds up calls",
            1000 * longest_wait_for_a_snapshot(folder / "state"),
            "ms",
            at_most=10,
        ),
        Figure(f"{logged:,} calls logged: start with a model to relearn", relearning(folder), "s"),
        Figure(f"importing {logged:,} list entries", importing(folder, logged), "MB", at_most=200),
    ]
