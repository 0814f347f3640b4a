"""The endpoints for the call log, verdicts and the lists."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from spitguard.bandit.policy import Action
from spitguard.screening import lists
from spitguard.service.frontends.web.api_screening import Text
from spitguard.service.frontends.web.backend import Backend
from spitguard.service.frontends.web.operation import Operations
from spitguard.service.frontends.web.replies import Refusal
from spitguard.store import edits, log_reading, marks
from spitguard.store.edits import ListEntry
from spitguard.store.log_reading import ExplainedCall, Filter, LoggedCall
from spitguard.store.log_writing import Result
from spitguard.strict import StrictModel

operations = Operations("calls and lists")

_UNKNOWN = {404: "No logged call has that id."}


class Page(StrictModel):
    limit: int = Field(50, ge=1, le=1000)


class CallQuery(Page):
    before: int | None = Field(None, ge=0, lt=2**62, description="Only calls whose `n` is below this.")
    search: Text | None = Field(None, description="A number in any spelling, or part of a name.")
    action: Action | None = None
    result: Result | None = None
    campaign: Text | None = None
    since: float | None = Field(None, description="Only calls from this time on.")


class Feedback(StrictModel):
    id: Text = Field(description="The decision's id, or the Call-ID.")
    verdict: Literal["spam", "wanted", "none"] = Field(description="`none` takes the call's mark back.")


class ListEdit(StrictModel):
    entry: Text = Field(description="A number in any spelling, or a prefix that ends in `*`.")
    verdict: Literal["allow", "block", "remove"]


class ListQuery(Page):
    search: Text | None = Field(None, description="Digits that the entry holds.")


@dataclass
class Spelt:
    entry: str


@dataclass
class Entries:
    total: int
    entries: list[ListEntry]
    """Newest first. Those of the settings file come last, with the origin `settings`."""


@operations.at("GET", "/calls")
async def find_calls(backend: Backend, query: CallQuery) -> list[LoggedCall]:
    """Read the call log, newest first."""
    return await backend.read(log_reading.find_calls, Filter(**dict(query)))


@operations.at("GET", "/calls/{name}", refusals=_UNKNOWN)
async def explain_call(backend: Backend, name: str) -> ExplainedCall:
    """Why one call, named by its decision's id or its Call-ID, was treated as it was."""
    return await backend.read(log_reading.explain_call, name)


@operations.at("GET", "/review")
async def review(backend: Backend, query: Page) -> list[LoggedCall]:
    """Stopped callers who may be wanted, the likeliest first."""
    return await backend.read(log_reading.review_queue, query.limit)


@operations.at("POST", "/feedback", refusals=_UNKNOWN)
async def give_feedback(backend: Backend, body: Feedback) -> marks.MarkedCall:
    """Mark a logged call as spam or wanted, or take its mark back."""
    spam = None if body.verdict == "none" else body.verdict == "spam"
    return await backend.edit(marks.label_call, body.id, spam)


@operations.at("GET", "/lists")
async def read_lists(backend: Backend, query: ListQuery) -> Entries:
    """Read the allow and block lists."""
    digits = "".join(filter(str.isalnum, query.search or ""))
    total, stored = await backend.read(edits.find_entries, digits, query.limit)
    await backend.core.store.flush()  # so that what another node or a command has just saved is in force
    settings = backend.core.gate.settings
    configured = [ListEntry(entry, "allow", 0, "settings") for entry in settings.allow if digits in entry]
    configured += [ListEntry(entry, "block", 0, "settings") for entry in settings.block if digits in entry]
    return Entries(total + len(configured), [*stored, *configured][: query.limit])


@operations.at("POST", "/lists")
async def edit_lists(backend: Backend, body: ListEdit) -> Spelt:
    """Put an entry on a list, or take it off."""
    try:
        entry = lists.entry(body.entry, backend.core.gate.settings.region)
    except ValueError as error:
        raise Refusal(400, str(error)) from None
    await backend.edit(edits.edit_lists, [entry], None if body.verdict == "remove" else body.verdict)
    return Spelt(entry)
