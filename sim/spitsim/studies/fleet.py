"""What sharing outcomes is worth, to fleets of several sizes that meet the same campaigns."""

from dataclasses import dataclass, replace
from statistics import fmean

import simpy

from spitguard import Gatekeeper
from spitguard.files.report import Table
from spitguard.screening.decision import Lesson
from spitguard.screening.observer import Observer
from spitguard.service.fleet.settings import FleetSettings
from spitguard.service.fleet.trust import Trust
from spitsim.runner import Site, site_settings
from spitsim.scenario import Scenario
from spitsim.studies.plan import Plan
from spitsim.traffic import traffic

SIZES = (1, 3, 10, 100)
MEASURED = 10
"""In a larger fleet only this many sites listen and are measured, since each must learn from all the rest."""


def regret(scenario: Scenario, size: int, sharing: bool, world: int) -> float:
    env = simpy.Environment()
    seeds = range(1000 * world, 1000 * world + (size if sharing else min(size, MEASURED)))
    gates = [Gatekeeper(site_settings(scenario, seed, drift="off")) for seed in seeds]
    sites = [
        Site(env, scenario, gate, traffic(scenario, seed, world))
        for gate, seed in zip(gates, seeds, strict=True)
    ]
    for listener in gates[:MEASURED] if sharing else ():
        trust = Trust(FleetSettings())
        for number, gate in enumerate(gates):
            if gate is not listener:
                gate.observers.append(_Sharing(listener, trust, str(number)))
    env.run()
    return fmean(site.result().metrics.regret for site in sites[:MEASURED])


@dataclass
class _Sharing(Observer):
    listener: Gatekeeper
    trust: Trust
    node: str

    def learned(self, lesson: Lesson) -> None:
        self.listener.learn(replace(lesson, weight=self.trust.weight(self.node, lesson.at)))


def study(plan: Plan) -> list[Table]:
    scenario = plan.scenario("fleet")
    cases = [(scenario, size, sharing) for size in SIZES for sharing in (False, True)]
    means = list(map(fmean, plan.run(regret, cases)))
    rows = [
        [size, f"{alone:.2f}", f"{sharing:.2f}", f"{sharing / alone:.2f}" if alone else "-"]
        for size, alone, sharing in zip(SIZES, means[::2], means[1::2], strict=True)
    ]
    title = f"Regret in seconds a call, over each site's first {scenario.calls:,} calls"
    return [Table(["sites", "alone", "sharing", "ratio"], rows, title)]
