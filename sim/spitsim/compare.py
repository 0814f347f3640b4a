"""Policies by scenarios by seeds, in parallel and on the very same calls."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean, stdev
from typing import NamedTuple

from joblib import Parallel, delayed
from scipy.stats import t as student

from spitguard import Gatekeeper
from spitsim.contenders import OURS, PEER, contender
from spitsim.runner import RunResult, run, site_settings
from spitsim.scenario import Scenario

SPAM_SCENARIOS = ("source", "direct", "trunks", "mimic", "field", "rotating")
TUNING_SEEDS = 2


class Estimate(NamedTuple):
    mean: float
    margin: float | None
    """Half of the 95% confidence interval. None from a single seed."""


@dataclass(frozen=True)
class Cell:
    tuning: str
    results: list[RunResult]
    """One for each seed."""

    def estimate(self, metric: str) -> Estimate | None:
        values = [value for one in self.results if (value := getattr(one.metrics, metric)) is not None]
        if len(values) < 2:
            return Estimate(values[0], None) if values else None
        return Estimate(
            fmean(values), student.ppf(0.975, len(values) - 1) * stdev(values) / math.sqrt(len(values))
        )

    @property
    def regret(self) -> float:
        return fmean(one.metrics.regret for one in self.results)


@dataclass(frozen=True)
class Comparison:
    scenarios: Sequence[Scenario]
    policies: Sequence[str]
    seeds: Sequence[int]
    cells: dict[tuple[str, str], Cell]
    """By scenario and policy."""

    def against_peer(self) -> dict[str, float]:
        """Our regret over VW's in each scenario with spam, and their geometric mean."""
        if not {OURS, PEER} <= set(self.policies):
            return {}
        ratios = {
            name: self.cells[name, OURS].regret / self.cells[name, PEER].regret
            for name in (scenario.name for scenario in self.scenarios)
            if self.cells[name, PEER].estimate("spam_rang") and self.cells[name, PEER].regret
        }
        return (
            ratios | {"geometric mean": geometric_mean(ratios.values())}
            if ratios and all(ratios.values())
            else ratios
        )


def compare(
    scenarios: Sequence[Scenario],
    policies: Sequence[str],
    seeds: Sequence[int],
    jobs: int = -1,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    """A policy with several tunings gets its best on the first seeds. That those count too favours it."""
    if len({scenario.name for scenario in scenarios}) < len(scenarios):
        raise ValueError("two scenarios have the same name")
    tunings = {policy: list(contender(policy).tunings) for policy in policies}
    by_name = {scenario.name: scenario for scenario in scenarios}
    first, rest = seeds[:TUNING_SEEDS], seeds[TUNING_SEEDS:]
    trials = [(name, policy, tuning) for name in by_name for policy in policies for tuning in tunings[policy]]
    total = len(trials) * len(first) + len(by_name) * len(policies) * len(rest)
    done: dict[tuple[str, str, str, int], RunResult] = {}

    def run_all(runs: list[tuple[str, str, str, int]]) -> None:
        work = (delayed(_run_one)(by_name[name], *others) for name, *others in runs)
        for key, result in zip(runs, Parallel(jobs, return_as="generator")(work), strict=True):
            done[key] = result
            progress(len(done), total)

    run_all([(*trial, seed) for trial in trials for seed in first])
    regret = {trial: fmean(done[*trial, seed].metrics.regret for seed in first) for trial in trials}
    ranked = sorted(trials, key=regret.__getitem__, reverse=True)
    best = {(name, policy): tuning for name, policy, tuning in ranked}
    run_all([(*cell, tuning, seed) for cell, tuning in best.items() for seed in rest])
    cells = {
        cell: Cell(tuning, [done[*cell, tuning, seed] for seed in seeds]) for cell, tuning in best.items()
    }
    return Comparison(scenarios, policies, seeds, cells)


def _run_one(scenario: Scenario, policy: str, tuning: str, seed: int) -> RunResult:
    entry = contender(policy)
    settings = site_settings(scenario, seed, **{"drift": "off"} | entry.settings)
    gate = Gatekeeper(settings, entry.tunings[tuning](scenario.reward, seed))
    return run(scenario, seed, gate=gate, labelled=entry.labelled)
