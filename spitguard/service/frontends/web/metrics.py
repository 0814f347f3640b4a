"""Prometheus metrics. No label holds anything that a caller wrote."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from spitguard.bandit.policy import Action
from spitguard.service.frontends.web.api_insight import status_of
from spitguard.service.frontends.web.backend import Backend


class _Service(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[Metric]:
        core, status = self._backend.core, status_of(self._backend)
        decisions = CounterMetricFamily(
            "spitguard_decisions", "Calls, by the action decided.", labels=["action"]
        )
        for action in Action:
            decisions.add_metric([action], core.decisions[action])
        events = CounterMetricFamily(
            "spitguard_events", "Tests' results, refusals and so on.", labels=["kind"]
        )
        for kind, count in sorted(core.health.counts.items()):
            events.add_metric([kind], count)
        yield from (decisions, events)
        yield CounterMetricFamily("spitguard_faults", "Exceptions that the service outlived.", status.faults)
        yield GaugeMetricFamily("spitguard_balls", "The learner's balls.", status.balls)
        yield GaugeMetricFamily("spitguard_problems", "How many things are wrong.", len(status.problems))
        for name, gauge in core.health.gauges.items():
            yield GaugeMetricFamily(f"spitguard_{name}", gauge.meaning, gauge.read())


def registry_for(backend: Backend) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Service(backend))
    ProcessCollector(registry=registry)
    return registry
