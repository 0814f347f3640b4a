"""What every benchmark returns: each module has `run(folder: Path, quick: bool) -> list[Figure]`."""

import subprocess
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

import psutil


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool | None:
        """Whether the target is met; None for a figure that has none."""
        if self.at_least is not None:
            return self.value >= self.at_least
        return None if self.at_most is None else self.value <= self.at_most


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def spent(*pids: int) -> float:
    """The CPU seconds that running processes and their children have used so far."""
    parents = list(map(psutil.Process, pids))
    family = [*parents, *(child for parent in parents for child in parent.children(recursive=True))]
    return sum(sum(one.cpu_times()[:4]) for one in family)


def megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20


def wall_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median."""
    return median(timeit.repeat(work, number=1, repeat=repeats))


def measured(command: Sequence[object]) -> tuple[float, float]:
    """A command's CPU seconds and peak memory in MB. GNU time starts it, so that none of ours is counted."""
    words = ["/usr/bin/time", "-f", "%U %S %M", *map(str, command)]
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    user, system, kilobytes = map(float, done.stderr.splitlines()[-1].split())
    return user + system, kilobytes / 1024
