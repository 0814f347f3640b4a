"""The endpoints for the call log, verdicts and the lists."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from spitguard.bandit.policy import Action
from spitguard.screening import lists
from spitguard.service.web.api_screening import Text
from spitguard.service.web.endpoint import Endpoints
from spitguard.service.web.replies import Refusal
from spitguard.service.web.site import Site
from spitguard.store import edits, log_reading
from spitguard.store.edits import ListEntry
from spitguard.store.log_reading import ExplainedCall, Filter, LoggedCall
from spitguard.store.log_writing import Result
from spitguard.strict import StrictModel

endpoints = Endpoints("calls and lists")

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
    verdict: Literal["spam", "wanted"]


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


@endpoints.at("GET", "/calls")
async def find_calls(site: Site, query: CallQuery) -> list[LoggedCall]:
    """Read the call log, newest first."""
    return await site.read(log_reading.find_calls, Filter(**dict(query)))


@endpoints.at("GET", "/calls/{name}", refusals=_UNKNOWN)
async def explain_call(site: Site, name: str) -> ExplainedCall:
    """Why one call, named by its decision's id or its Call-ID, was treated as it was."""
    return await site.read(log_reading.explain_call, name)


@endpoints.at("GET", "/review")
async def review(site: Site, query: Page) -> list[LoggedCall]:
    """Stopped callers who may be wanted, the likeliest first."""
    return await site.read(log_reading.review_queue, query.limit)


@endpoints.at("POST", "/feedback", refusals=_UNKNOWN)
async def give_feedback(site: Site, body: Feedback) -> LoggedCall:
    """Mark a logged call as spam or wanted."""
    return await site.edit(edits.give_verdict, body.id, body.verdict == "spam")


@endpoints.at("GET", "/lists")
async def read_lists(site: Site, query: ListQuery) -> Entries:
    """Read the allow and block lists."""
    digits = "".join(filter(str.isalnum, query.search or ""))
    total, stored = await site.read(edits.find_entries, digits, query.limit)
    settings = site.desk.gate.settings
    configured = [ListEntry(entry, "allow", 0, "settings") for entry in settings.allow if digits in entry]
    configured += [ListEntry(entry, "block", 0, "settings") for entry in settings.block if digits in entry]
    return Entries(total + len(configured), [*stored, *configured][: query.limit])


@endpoints.at("POST", "/lists")
async def edit_lists(site: Site, body: ListEdit) -> Spelt:
    """Put an entry on a list, or take it off."""
    try:
        entry = lists.entry(body.entry, site.desk.gate.settings.region)
    except ValueError as error:
        raise Refusal(400, str(error)) from None
    await site.edit(edits.edit_lists, [entry], None if body.verdict == "remove" else body.verdict)
    return Spelt(entry)
