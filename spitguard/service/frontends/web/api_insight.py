"""The endpoints that show how the service is doing and what it has learned."""

import time
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from spitguard import __version__
from spitguard.bandit.policy import BallView
from spitguard.screening.drift.event import DriftEvent
from spitguard.screening.fields import LABELS
from spitguard.screening.groups import Campaign
from spitguard.service.frontends.web.backend import Backend
from spitguard.service.frontends.web.operation import Operations
from spitguard.store import log_reading
from spitguard.strict import StrictModel

operations = Operations("insight")

_SPANS = {"hour": (3600, 1), "day": (86_400, 30), "week": (604_800, 180), "month": (2_592_000, 720)}


@dataclass
class Status:
    version: str
    started: float
    problems: list[str]
    hands_off: str | None
    """Why every call rings, if it does."""
    simulated: bool
    open_calls: int
    tests: int
    balls: int
    faults: int


class Span(StrictModel):
    span: Literal["hour", "day", "week", "month"] = "day"


@dataclass
class Period:
    start: int
    calls: dict[str, int]
    """By result."""


class Most(StrictModel):
    limit: int = Field(400, ge=1, le=5000, description="How many balls, those with the most calls.")


@dataclass
class Balls:
    fields: list[str]
    total: int
    balls: list[BallView]


def status_of(backend: Backend) -> Status:
    core, health = backend.core, backend.core.health
    return Status(
        __version__,
        core.started,
        health.problems,
        core.hands_off,
        core.simulated,
        health.gauges["open_calls"].read(),
        health.gauges["tests"].read(),
        core.gate.policy.size,
        core.gate.faults + health.faults,
    )


@operations.at("GET", "/status")
async def status(backend: Backend) -> Status:
    """Whether the service is working."""
    return status_of(backend)


@operations.at("GET", "/counts")
async def counts(backend: Backend, query: Span) -> list[Period]:
    """How many calls had each result, period by period."""
    seconds, minutes = _SPANS[query.span]
    step = 60 * minutes
    last = int(time.time()) // step * step
    starts = range(last - seconds + step, last + 1, step)
    periods = await backend.read(log_reading.tallies, starts[0], minutes)
    return [Period(start, periods.get(start, {})) for start in starts]


@operations.at("GET", "/campaigns")
async def campaigns(backend: Backend) -> list[Campaign]:
    """The spam campaigns, the latest first."""
    return await backend.workers.run(backend.core.gate.campaigns)


@operations.at("GET", "/drift")
async def drift(backend: Backend) -> list[DriftEvent]:
    """The changes noticed in the traffic, the latest first."""
    return backend.core.gate.drift_events[::-1]


@operations.at("GET", "/balls")
async def balls(backend: Backend, query: Most) -> Balls:
    """The learner's busiest balls."""
    policy = backend.core.gate.policy
    return Balls(list(LABELS.values()), policy.size, await backend.workers.run(policy.balls, query.limit))
