"""Made-up US and British numbers and names. Wanted callers and spammers draw from the same stock."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple
from zlib import crc32

from spitsim.draws import popular
from spitsim.groups import Numbering

_US_AREAS = """301 703 240 571 410 212 800 804 215 312 404 213 305 617 888 713 214 415 206 602 303 702 503
612 314 216 313 412 704 919 615 504 512 210 816 317 614 414 801 505 402 405 501 205 803 302 401 860
973 877"""
_GB_AREAS = """779 208 778 203 795 771 780 161 791 121 775 787 113 753 141 796 117 740 151 131 774 345 114 785
115 191 750 116 333 793 292 238 800 289 118 247"""
_GIVEN = """Ada Ben Carla Dev Elena Femi Grace Hugo Ines Jamal Kira Luis Maeve Noor Omar Priya Quinn Rosa Sam
Tomas Uma Victor Wen Yusuf Zoë"""
_FAMILY = """Abbott Baker Chen D'Arcy Evans Flores Garcia Haddad Ito Jones Khan Lopez Miller Nguyen Okafor
Patel Reyes Smith Tran Usman Vogel Walker Young Zhang Ångström Brooks Cohen Diaz Ford Gray Hill Kim Lee
Moore"""
_TRADES = "Pharmacy Dental Clinic Bank Insurance Auto Energy School Services Health Travel Support Realty"
_GIVEN_NAMES, _FAMILY_NAMES, _TRADE_NAMES = map(str.split, (_GIVEN, _FAMILY, _TRADES))
_EXCHANGES = [str(code) for code in range(201, 1000) if code % 100 != 11]


class Plan(NamedTuple):
    """A country's numbers, each taken as an area code, three digits of exchange, and four more."""

    home: str
    """The site's area, with its country code."""
    exchange: str
    first_line: int
    areas: Sequence[str]
    """The commonest first."""
    toll_free: Sequence[str]
    local_exchanges: Sequence[str]

    def line_number(self, line: int) -> str:
        """One of the site's own numbers."""
        return f"+{int(f'{self.home}{self.exchange}0000') + self.first_line + line}"


def _plan(code: str, home: str, exchange: str, first_line: int, areas: str, toll_free: str) -> Plan:
    others, free = ([code + area for area in text.split()] for text in (areas, toll_free))
    return Plan(code + home, exchange, first_line, others, free, [*_EXCHANGES[::12], exchange])


PLANS = {
    "US": _plan("+1", "202", "555", 100, _US_AREAS, "800 888 877 866 855 844 833"),
    "GB": _plan("+44", "207", "946", 0, _GB_AREAS, "800 808 345 333 300"),
}


def firm_name(rng: Random) -> str:
    return f"{rng.choice(_FAMILY_NAMES)} {rng.choice(_TRADE_NAMES)}"


def listed_name(number: str) -> str:
    """What a caller-name lookup gives, whoever is really calling."""
    rest, style = divmod(crc32(number.encode()), 10)
    if style < 4:
        rest, given = divmod(rest, len(_GIVEN_NAMES))
        return f"{_GIVEN_NAMES[given]} {_FAMILY_NAMES[rest % len(_FAMILY_NAMES)]}"
    if style < 6:
        return "WIRELESS CALLER"
    return f"AREA {number[2:5]}" if style < 8 else ""


@dataclass(frozen=True, slots=True)
class CallerId:
    """The numbers and name that a sender shows."""

    plan: Plan
    stems: Sequence[str]
    """Whole numbers, or their starts, to be filled up at random. Empty when withheld."""
    name: str | None
    """None for the number's listed name."""

    def show(self, luck: int) -> tuple[str | None, str]:
        if not self.stems:
            return None, "Anonymous"
        luck, pick = divmod(luck, len(self.stems))
        number, home = self.stems[pick], self.plan.home
        if len(number) == len(home):
            luck, pick = divmod(luck, 1 << 16)
            exchanges = self.plan.local_exchanges if number == home else _EXCHANGES
            number += exchanges[pick % len(exchanges)]
        number = f"{number}{luck % 10_000:04}"[: len(home) + 7]
        return number, listed_name(number) if self.name is None else self.name


def number_stems(rng: Random, plan: Plan, numbering: Numbering, local: float) -> Sequence[str]:
    """The stems of a `CallerId`, for every numbering that needs no victim."""
    exchange = partial(_exchange, rng, plan, local)
    match numbering:
        case "one":
            return [f"{exchange()}{rng.randrange(10_000):04}"]
        case "pool":
            exchanges = [exchange() for _ in range(rng.randint(1, 3))]
            return [f"{rng.choice(exchanges)}{rng.randrange(10_000):04}" for _ in range(rng.randint(3, 25))]
        case "hundreds":
            return [f"{exchange()}{rng.randrange(1000):03}" for _ in range(rng.randint(15, 60))]
        case "block":
            return [exchange() for _ in range(rng.randint(1, 4))]
        case "random":
            return [plan.home, *plan.areas]
        case "area":
            return [plan.home]
        case "exchange":
            return [f"{plan.home}{plan.exchange}{thousand}" for thousand in range(1, 10)]
    return []


def _exchange(rng: Random, plan: Plan, local: float) -> str:
    if rng.random() < local:
        return f"{plan.home}{rng.choice(plan.local_exchanges)}"
    return f"{plan.areas[popular(rng, len(plan.areas))]}{rng.choice(_EXCHANGES)}"
