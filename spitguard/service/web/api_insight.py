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
from spitguard.service.web.endpoint import Endpoints
from spitguard.service.web.site import Site
from spitguard.store import log_reading
from spitguard.strict import StrictModel

endpoints = Endpoints("insight")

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


def status_of(site: Site) -> Status:
    desk, board = site.desk, site.board
    broker = "The fleet's broker cannot be reached." if site.fleet and not site.fleet.connected else None
    return Status(
        __version__,
        desk.started,
        list(filter(None, (desk.keeper.problem, broker, site.hook.problem if site.hook else None))),
        desk.hands_off,
        site.simulated,
        len(board.calls) if board else 0,
        len(board.testing) if board else 0,
        desk.gate.policy.size,
        desk.gate.faults + desk.counts["sip_faults"],
    )


@endpoints.at("GET", "/status")
async def status(site: Site) -> Status:
    """Whether the service is working."""
    return status_of(site)


@endpoints.at("GET", "/counts")
async def counts(site: Site, query: Span) -> list[Period]:
    """How many calls had each result, period by period."""
    seconds, minutes = _SPANS[query.span]
    step = 60 * minutes
    last = int(time.time()) // step * step
    starts = range(last - seconds + step, last + 1, step)
    periods = await site.read(log_reading.tallies, starts[0], minutes)
    return [Period(start, periods.get(start, {})) for start in starts]


@endpoints.at("GET", "/campaigns")
async def campaigns(site: Site) -> list[Campaign]:
    """The spam campaigns, the latest first."""
    found: list[Campaign] = await site.look(site.desk.gate.campaigns)
    return found


@endpoints.at("GET", "/drift")
async def drift(site: Site) -> list[DriftEvent]:
    """The changes noticed in the traffic, the latest first."""
    return site.desk.gate.drift_events[::-1]


@endpoints.at("GET", "/balls")
async def balls(site: Site, query: Most) -> Balls:
    """The learner's busiest balls."""
    policy = site.desk.gate.policy
    return Balls(list(LABELS.values()), policy.size, await site.look(lambda: policy.balls(query.limit)))
