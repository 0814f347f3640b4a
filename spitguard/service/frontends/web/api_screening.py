"""The endpoints that a proxy or a dialplan calls."""

import time
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, IPvAnyAddress

from spitguard.bandit.policy import Action, Outcome
from spitguard.service.core import CallRecord
from spitguard.service.frontends.web.backend import Backend
from spitguard.service.frontends.web.operation import Operations
from spitguard.service.frontends.web.replies import Refusal
from spitguard.strict import StrictModel

operations = Operations("screening")

Text = Annotated[str, Field(max_length=256)]


class Origin(StrictModel):
    source: IPvAnyAddress | None = Field(None, description="The address that a raw INVITE came from.")


class Numbers(StrictModel):
    caller: Text | None = Field(None, description="In any spelling. Left out if withheld.")
    callee: Text | None = None
    name: Text | None = None
    call_id: Text | None = Field(None, description="Makes a repeated request get the same decision.")


@dataclass(slots=True)
class Screened:
    id: str
    action: Action
    """What to do. In shadow mode it is always `allow`."""
    reason: str
    caller: str | None
    callee: str | None
    call_id: str
    campaign: str | None


class Report(StrictModel):
    id: Text = Field(description="The decision's.")
    passed: bool | None = Field(None, description="Left out for a call that took no test.")
    answered: bool = False
    talk_seconds: float | None = Field(None, ge=0, description="From the callee's answer, if known.")
    ended_by: Literal["caller", "callee"] | None = None
    unwanted: bool = Field(False, description="The callee said so.")


@dataclass(slots=True)
class Reported:
    known: bool
    """False for an id that is unknown or was reported before, which teaches nothing."""


class Outbound(StrictModel):
    caller: Text | None = Field(None, description="The line that dialled.")
    callee: Text
    age_seconds: float = Field(
        0, ge=0, allow_inf_nan=False, description="How long ago, for a call that could not be told at once."
    )


@operations.at("POST", "/screen", as_text=lambda reply: f"{reply.action} {reply.id}")
async def screen(backend: Backend, query: Origin, body: Numbers | bytes) -> Screened:
    """Decide on a call, given as a raw INVITE or as its caller, callee and name."""
    call = body if isinstance(body, bytes) else CallRecord(body.caller, body.callee, body.name, body.call_id)
    action, d, _, error = backend.core.screen(call, str(query.source) if query.source else None, lambda: None)
    if d is None:
        raise Refusal(400, str(error)) if isinstance(error, ValueError) else Refusal(500, "screening failed")
    return Screened(d.id, action, d.reason, d.caller, d.callee, d.call_id, d.campaign)


@operations.at("POST", "/outcome")
async def report(backend: Backend, body: Report) -> Reported:
    """Say how a call ended."""
    outcome = Outcome(body.passed, body.answered, body.talk_seconds, body.ended_by, body.unwanted)
    return Reported(backend.core.report(body.id, outcome))


@operations.at("POST", "/outbound")
async def note_outbound(backend: Backend, body: Outbound) -> None:
    """Say that one of our lines dialled out, so that the call back rings."""
    backend.core.gate.note_outbound(body.caller, body.callee, time.time() - body.age_seconds)
