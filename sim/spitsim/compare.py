"""Policies by scenarios by seeds, in parallel and on the very same calls."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory
from typing import NamedTuple, TextIO

from joblib import Parallel, delayed

from spitguard import Decision, Folder, Gatekeeper
from spitguard.files.table import write_table
from spitsim import intervals, rows
from spitsim.calls import SimulatedCall
from spitsim.contenders import CEILING, OURS, PEER, PEERS, contender, split
from spitsim.runner import RunResult, run, site_settings
from spitsim.scenario import Scenario
from spitsim.tally import IN_SECONDS

SPAM_SCENARIOS = ("source", "direct", "trunks", "mimic", "field", "rotating")
TUNING_SEEDS = 2
MEAN = "geometric mean"

_Run = tuple[str, str, str, int]
"""A scenario, a policy, its tuning and a seed."""


@dataclass(frozen=True)
class Cell:
    tuning: str
    results: list[RunResult]
    """One for each seed."""

    def estimate(self, metric: str) -> intervals.Estimate | None:
        values = [value for one in self.results if (value := getattr(one.metrics, metric)) is not None]
        return intervals.estimate(values, metric not in (*IN_SECONDS, "campaign_tested_from"))

    @property
    def regret(self) -> float:
        return fmean(one.metrics.regret for one in self.results)

    @property
    def nuisance(self) -> float:
        return fmean(one.metrics.nuisance for one in self.results)


class Excess(NamedTuple):
    """Our nuisance above the ceiling's, over that of the best peer."""

    ratio: float
    peer: str | None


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
        return ratios | {MEAN: geometric_mean(ratios.values())} if ratios and all(ratios.values()) else ratios

    def above_ceiling(self) -> dict[str, Excess]:
        """For each scenario on the calendar in which the ceiling beats every peer, and the geometric mean."""
        peers = [policy for policy in self.policies if split(policy)[0] in PEERS]
        if not (peers and {OURS, CEILING} <= set(self.policies)):
            return {}
        found = {}
        for name in (scenario.name for scenario in self.scenarios if scenario.listens):
            floor = self.cells[name, CEILING].nuisance
            theirs, peer = min((self.cells[name, peer].nuisance, peer) for peer in peers)
            if theirs > floor:
                found[name] = Excess((self.cells[name, OURS].nuisance - floor) / (theirs - floor), peer)
        ratios = [one.ratio for one in found.values()]
        return found | {MEAN: Excess(geometric_mean(ratios), None)} if ratios and min(ratios) > 0 else found


def compare(
    scenarios: Sequence[Scenario],
    policies: Sequence[str],
    seeds: Sequence[int],
    jobs: int = -1,
    progress: Callable[[int, int], None] = lambda done, total: None,
    rows_to: TextIO | None = None,
) -> Comparison:
    """A policy with several tunings gets its best on the first seeds. That those count too favours it.

    The best has the least nuisance on the calendar, and the least regret elsewhere.
    """
    if len({scenario.name for scenario in scenarios}) < len(scenarios):
        raise ValueError("two scenarios have the same name")
    tunings = {policy: list(contender(policy).tunings) for policy in policies}
    by_name = {scenario.name: scenario for scenario in scenarios}
    first, rest = seeds[:TUNING_SEEDS], seeds[TUNING_SEEDS:]
    trials = [(name, policy, tuning) for name in by_name for policy in policies for tuning in tunings[policy]]
    total = len(trials) * len(first) + len(by_name) * len(policies) * len(rest)
    done: dict[_Run, RunResult] = {}
    spools: dict[_Run, Path] = {}

    def run_all(runs: list[_Run], folder: str) -> None:
        if rows_to:
            spools.update({key: Path(folder, str(n)) for n, key in enumerate(runs, len(spools))})
        work = (delayed(_run_one)(by_name[key[0]], *key[1:], spools.get(key)) for key in runs)
        for key, result in zip(runs, Parallel(jobs, return_as="generator")(work), strict=True):
            done[key] = result
            progress(len(done), total)

    def score(trial: tuple[str, str, str]) -> float:
        cell = Cell(trial[2], [done[*trial, seed] for seed in first])
        return cell.nuisance if by_name[trial[0]].listens else cell.regret

    with TemporaryDirectory(prefix="spitguard-compare-") as folder:
        run_all([(*trial, seed) for trial in trials for seed in first], folder)
        best = {(name, policy): tuning for name, policy, tuning in sorted(trials, key=score, reverse=True)}
        run_all([(*cell, tuning, seed) for cell, tuning in best.items() for seed in rest], folder)
        if rows_to:
            kept = {key: spools[key] for key in sorted(spools) if best[key[:2]] == key[2]}
            write_table(rows_to, ("scenario", "policy", "seed", *rows.COLUMNS), _spooled(kept))
    cells = {
        cell: Cell(tuning, [done[*cell, tuning, seed] for seed in seeds]) for cell, tuning in best.items()
    }
    return Comparison(scenarios, policies, seeds, cells)


def _run_one(scenario: Scenario, policy: str, tuning: str, seed: int, spool: Path | None) -> RunResult:
    entry = contender(policy)
    settings = site_settings(scenario, seed, **{"drift": "off"} | entry.settings)
    gate = Gatekeeper(settings, entry.tunings[tuning](scenario.reward, seed))
    made = []

    def ended(call: SimulatedCall, decision: Decision, folder: Folder | None) -> None:
        made.append(rows.row(scenario, call, decision, folder))

    result = run(scenario, seed, gate=gate, labelled=entry.labelled, ended=ended if spool else None)
    if spool:
        spool.write_bytes(pickle.dumps(sorted(made)))
    return result


def _spooled(spools: dict[_Run, Path]) -> Iterator[tuple[object, ...]]:
    for (scenario, policy, _, seed), spool in spools.items():
        for row in pickle.loads(spool.read_bytes()):
            yield scenario, policy, seed, *row
