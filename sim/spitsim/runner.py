"""Puts simulated calls through a real Gatekeeper, reporting each outcome when its call ends."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import simpy

from spitguard import Folder, Gatekeeper, Settings
from spitguard.bandit.policy import Policy
from spitguard.screening.decision import Decision
from spitsim.calls import Sender, SimulatedCall
from spitsim.ceiling import Ceiling
from spitsim.scenario import Scenario
from spitsim.tally import Metrics, Tally
from spitsim.traffic import Process, traffic

Watcher = Callable[[SimulatedCall, Decision], None]
Ended = Callable[[SimulatedCall, Decision, Folder | None], None]
_CURVE_POINTS = 50


class Point(NamedTuple):
    calls: int
    seconds_lost: float
    balls: int


@dataclass(frozen=True)
class RunResult:
    metrics: Metrics
    curve: list[Point]


class Site:
    """One gatekeeper and its calls, as a process of `env`. Several sites may share an environment."""

    def __init__(
        self,
        env: simpy.Environment,
        scenario: Scenario,
        gate: Gatekeeper,
        calls: Iterable[SimulatedCall],
        watch: Watcher | None = None,
        labelled: float = 0.0,
        ended: Ended | None = None,
    ) -> None:
        """`labelled` is the share of calls on which a person gives a true label as they end."""
        self.gate, self._labelled, self._ended = gate, labelled, ended
        self._env, self._watch, self._scenario = env, watch, scenario
        self._tally = Tally(scenario)
        self._curve: list[Point] = []
        self._curve_step = -(-scenario.calls // _CURVE_POINTS)
        self._failures: WeakKeyDictionary[Sender, int] = WeakKeyDictionary()
        env.process(self._arrivals(calls))

    def result(self) -> RunResult:
        if self.gate.faults:
            raise RuntimeError(f"the gatekeeper or its policy raised an error {self.gate.faults} times")
        return RunResult(self._tally.metrics(), self._curve)

    def _arrivals(self, calls: Iterable[SimulatedCall]) -> Process:
        for call in calls:
            yield self._env.timeout(max(call.at - self._env.now, 0.0))
            if call.sender.evades_after:
                call = call.after_failures(self._failures.get(call.sender, 0))
            self._screen(call)
            if self._tally.calls % self._curve_step == 0:
                self._curve.append(Point(self._tally.calls, self._tally.seconds_lost, self.gate.policy.size))

    def _screen(self, call: SimulatedCall) -> None:
        for outbound in call.outbound:
            self.gate.note_outbound(*outbound)
        decision = self.gate.screen(call.invite, source=call.source, now=call.at)
        self._tally.add(call, decision.action)
        if isinstance(self.gate.policy, Ceiling):
            self.gate.policy.tell(call, self._scenario)
        if self._watch:
            self._watch(call, decision)
        ending = self._env.timeout(call.duration(decision.action))
        ending.callbacks.append(lambda _: self._end(call, decision))

    def _end(self, call: SimulatedCall, decision: Decision) -> None:
        outcome, folder = call.outcome(decision.action), None
        if outcome.transcript is not None:
            folder = self.gate.triage(decision.id, outcome.transcript, now=self._env.now)
            self._tally.file(call, folder)
        if self._ended:
            self._ended(call, decision, folder)
        self.gate.report(decision.id, outcome, now=self._env.now)
        if self._labelled and call.label_luck < self._labelled:
            self.gate.feedback(decision.id, decision.context, call.kind.spam, self._env.now)
        if outcome.passed is False and call.sender.evades_after:
            self._failures[call.sender] = self._failures.get(call.sender, 0) + 1


def site_settings(scenario: Scenario, seed: int, **others: Any) -> Settings:
    """A simulated site's settings: the defaults, and no hint of what its traffic is like."""
    site = {"region": scenario.region, "tests": scenario.tests, "reward": scenario.reward}
    return Settings.model_validate({**site, "seed": seed, **others})


def run(
    scenario: Scenario,
    seed: int,
    policy: Policy | None = None,
    *,
    gate: Gatekeeper | None = None,
    calls: Iterable[SimulatedCall] | None = None,
    watch: Watcher | None = None,
    labelled: float = 0.0,
    ended: Ended | None = None,
) -> RunResult:
    """Run `policy`, by default the product's own, or a ready-made `gate`. `watch` sees each decision."""
    env = simpy.Environment()
    gate = gate or Gatekeeper(site_settings(scenario, seed), policy)
    calls = traffic(scenario, seed) if calls is None else calls
    site = Site(env, scenario, gate, calls, watch, labelled, ended)
    env.run()
    return site.result()
