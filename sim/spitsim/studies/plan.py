"""How large a study is, and running its parts in parallel."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from joblib import Parallel, delayed

from spitsim.scenario import Scenario, load_scenario

Found = TypeVar("Found")


@dataclass(frozen=True)
class Plan:
    seeds: Sequence[int] = (1, 2, 3)
    calls: int | None = None
    """By default, each scenario's own number."""
    jobs: int = -1
    progress: Callable[[int, int], None] = lambda done, total: None

    def scenario(self, name: str) -> Scenario:
        return load_scenario(name, {"calls": self.calls} if self.calls else {})

    def run(self, work: Callable[..., Found], cases: Iterable[tuple[Any, ...]]) -> list[list[Found]]:
        """For each case, what `work(*case, seed)` gives with each seed."""
        tasks = [delayed(work)(*case, seed) for case in cases for seed in self.seeds]
        found: list[Found] = []
        for one in Parallel(self.jobs, return_as="generator")(tasks):
            found.append(one)
            self.progress(len(found), len(tasks))
        return [found[start : start + len(self.seeds)] for start in range(0, len(found), len(self.seeds))]
