"""The groups of callers that a scenario is made of."""

from bisect import bisect_right
from enum import StrEnum
from ipaddress import IPv4Address
from itertools import pairwise
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field, field_validator

from spitguard.strict import StrictModel
from spitsim.words import topics

Chance = Annotated[float, Field(ge=0, le=1)]
Attestation = Literal["A", "B", "C", "unsigned"]
Numbering = Literal[
    "one", "pool", "hundreds", "block", "random", "area", "exchange", "impersonate", "withheld"
]
Option = TypeVar("Option")


class Kind(StrEnum):
    PERSON = "person"
    REMINDER = "reminder"
    """A wanted robocall."""
    ROBOT = "robot"
    TELEMARKETER = "telemarketer"

    @property
    def spam(self) -> bool:
        return self in (Kind.ROBOT, Kind.TELEMARKETER)

    @property
    def human(self) -> bool:
        return self in (Kind.PERSON, Kind.TELEMARKETER)


def _some_weight(weights: dict[Option, float]) -> dict[Option, float]:
    if not any(weights.values()):
        raise ValueError("at least one weight must be above 0")
    return weights


Weights = Annotated[dict[Option, Annotated[float, Field(ge=0, le=1e9)]], AfterValidator(_some_weight)]


class Group(StrictModel):
    """Senders that behave alike. Each draws its own headers, once, from the chances given here."""

    share: float = Field(ge=0, le=1e9, description="The group's weight in the traffic; 0 leaves it out.")
    talk_seconds: float = Field(gt=0, le=86_400, description="Mean talk time of an answered call.")
    passes_digit: Chance = Field(description="The chance of passing `press_digit`.")
    passes_code: Chance = Field(description="The chance of passing `enter_code`.")
    answered: Chance = Field(1.0, description="The chance that a call which rings is answered.")
    talk_shape: Literal["exponential", "lognormal", "recording"] = Field(
        "exponential", description="A `recording` is either heard to its end or cut short by the callee."
    )
    talk_spread: float = Field(1.0, ge=0, le=3, description="Sigma of a lognormal talk time.")
    talk_variety: float = Field(0.0, ge=0, le=3, description="Lognormal sigma of senders' own means.")
    caller_hangs_up: Chance = Field(0.5, description="For a recording, the chance it is heard to its end.")
    numbers: Weights[Numbering] = Field({"one": 1.0}, description="Weights of the ways to pick a number.")
    impersonates: str | None = Field(
        None, description="Whose numbers `impersonate` takes: a group such as `people.contacts`."
    )
    copies: list[Literal["signing", "script"]] = Field(
        [], description="What each sender takes from one of that group, with its number and name."
    )
    toll_free: Chance = Field(0.0, description="The chance that a sender's own numbers are toll-free.")
    nameless: Chance = Field(0.0, description="The chance of showing no name at all.")
    local: Chance = Field(0.4, description="The chance that a sender's own numbers share our area code.")
    named: Chance = Field(0.0, description="The chance of showing a firm's name, not the directory's.")
    attestation: Weights[Attestation] = Field(
        {"A": 0.55, "B": 0.07, "C": 0.06, "unsigned": 0.32}, description="Weights of the STIR/SHAKEN levels."
    )
    wholesale: Chance = Field(0.2, description="The chance of using a wholesale carrier, not a major one.")
    own_server: Chance = Field(0.05, description="On direct SIP, the chance of not using a shared provider.")
    rotates: Weights[Literal["nothing", "addresses", "software"]] = Field(
        {"nothing": 1.0}, description="Weights of what a sender's own servers vary from call to call."
    )
    address: IPv4Address | None = Field(None, description="On direct SIP, one address for the whole group.")
    schedule: list[tuple[Annotated[int, Field(ge=0)], Chance]] = Field(
        [], description="`[call number, activity]` points, joined by straight lines. Empty: always active."
    )
    burst_lines: int = Field(
        1, ge=1, le=10_000, description="How many of our lines a sender calls in one go."
    )
    burst_minutes: float = Field(10, gt=0, le=1440, description="How long that takes.")
    redials: Chance = Field(0.0, description="The chance of calling a line again within minutes.")
    gives_up: Chance = Field(0.0, description="The chance of hanging up on any test, without a word.")
    keyless: Chance = Field(0.0, description="The chance that a sender can never press keys.")
    refused: Chance = Field(
        0.0, description="The chance that the callee refuses a call on hearing its reason."
    )
    says: Weights[str] | None = Field(
        None, description="Weights of the topics that senders speak of. Unset: nothing is listened to."
    )
    silent: Chance = Field(0.0, description="The chance that a sender never says anything.")
    leaves_message: Chance = Field(1.0, description="The chance that any other speaks after failing a test.")

    @field_validator("says")
    @classmethod
    def _known_topics(cls, weights: dict[str, float] | None) -> dict[str, float] | None:
        if weights and (unknown := weights.keys() - topics()):
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(topics())}")
        return weights

    @field_validator("schedule")
    @classmethod
    def _in_order(cls, points: list[tuple[int, float]]) -> list[tuple[int, float]]:
        if any(later[0] < earlier[0] for earlier, later in pairwise(points)):
            raise ValueError("call numbers must not go down")
        return points

    def activity(self, call: int) -> float:
        """How much of its share the group sends once the site has had `call` calls."""
        points = self.schedule
        if not points:
            return 1.0
        after = bisect_right(points, (call, 1.0))
        if after in (0, len(points)):
            return points[max(after - 1, 0)][1]
        (start, low), (end, high) = points[after - 1], points[after]
        return low + (high - low) * (call - start) / (end - start)


class Population(Group):
    """Wanted callers, who belong to one site."""

    callers: int | None = Field(
        None, ge=1, le=10**9, description="How many, a few calling often. Unset: each call is a stranger."
    )
    lines_each: int = Field(1, ge=1, description="How many of our lines each one calls.")
    dials_out: Chance = Field(
        0.0, description="Calls that our lines make to the group, for each that it makes."
    )
    call_backs: Chance = Field(0.0, description="The share of its calls that return a further call of ours.")


class CampaignGroup(Group):
    """Spam campaigns, which belong to the world and may call many sites."""

    at_once: int = Field(1, ge=1, le=10_000, description="Campaigns running at any time.")
    lasts: float | None = Field(
        None, ge=10, description="A campaign's mean life, in the site's calls. Unset: it never ends."
    )
    lasts_days: float | None = Field(None, ge=0.1, description="That life in days, in place of `lasts`.")
    volume_variety: float = Field(0.6, ge=0, le=3, description="Lognormal sigma of passing campaigns' rates.")
    reach: float = Field(1.0, ge=0.01, le=1, description="The chance that a campaign calls a given site.")
    paced: Chance = Field(0.3, description="The chance that a campaign dials at near-even gaps.")
    evades_after: int | None = Field(
        None, ge=1, description="Failed tests after which a campaign changes its headers, again and again."
    )
    holds_open: Chance = Field(0.0, description="The share of calls that, if they ring, are held an hour.")
