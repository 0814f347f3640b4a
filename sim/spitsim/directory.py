"""Made-up North American numbers and names. Wanted callers and spammers draw from the same stock."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from zlib import crc32

from spitsim.draws import popular
from spitsim.groups import Numbering

_HOME_AREA, _HOME_EXCHANGE = "202", "555"
_AREAS = """301 703 240 571 410 212 800 804 215 312 404 213 305 617 888 713 214 415 206 602 303 702 503 612
314 216 313 412 704 919 615 504 512 210 816 317 614 414 801 505 402 405 501 205 803 302 401 860 973 877"""
_GIVEN = """Ada Ben Carla Dev Elena Femi Grace Hugo Ines Jamal Kira Luis Maeve Noor Omar Priya Quinn Rosa Sam
Tomas Uma Victor Wen Yusuf Zoë"""
_FAMILY = """Abbott Baker Chen D'Arcy Evans Flores Garcia Haddad Ito Jones Khan Lopez Miller Nguyen Okafor
Patel Reyes Smith Tran Usman Vogel Walker Young Zhang Ångström Brooks Cohen Diaz Ford Gray Hill Kim Lee
Moore"""
_TRADES = "Pharmacy Dental Clinic Bank Insurance Auto Energy School Services Health Travel Support Realty"
_AREA_CODES, _GIVEN_NAMES, _FAMILY_NAMES, _TRADE_NAMES = map(str.split, (_AREAS, _GIVEN, _FAMILY, _TRADES))
_EXCHANGES = [str(code) for code in range(201, 1000) if code % 100 != 11]
_LOCAL_EXCHANGES = [*_EXCHANGES[::12], _HOME_EXCHANGE]


def line_number(line: int) -> str:
    """One of the site's own numbers."""
    return f"+1{int(f'{_HOME_AREA}{_HOME_EXCHANGE}0100') + line}"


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

    stems: Sequence[str]
    """Whole numbers, or their starts, to be filled up at random. Empty when withheld."""
    name: str | None
    """None for the number's listed name."""

    def show(self, luck: int) -> tuple[str | None, str]:
        if not self.stems:
            return None, "Anonymous"
        luck, pick = divmod(luck, len(self.stems))
        number = self.stems[pick]
        if len(number) == len("+1202"):
            luck, pick = divmod(luck, 1 << 16)
            exchanges = _LOCAL_EXCHANGES if number.endswith(_HOME_AREA) else _EXCHANGES
            number += exchanges[pick % len(exchanges)]
        number = f"{number}{luck % 10_000:04}"[: len("+12025550100")]
        return number, listed_name(number) if self.name is None else self.name


_SPOOFED = [f"+1{area}" for area in (_HOME_AREA, *_AREA_CODES)]


def number_stems(rng: Random, numbering: Numbering, local: float) -> Sequence[str]:
    """The stems of a `CallerId`, for every numbering that needs no victim."""
    match numbering:
        case "one":
            return [f"{_exchange(rng, local)}{rng.randrange(10_000):04}"]
        case "pool":
            exchanges = [_exchange(rng, local) for _ in range(rng.randint(1, 3))]
            return [f"{rng.choice(exchanges)}{rng.randrange(10_000):04}" for _ in range(rng.randint(3, 25))]
        case "block":
            return [_exchange(rng, local) for _ in range(rng.randint(1, 4))]
        case "random":
            return _SPOOFED
        case "area":
            return [f"+1{_HOME_AREA}"]
        case "exchange":
            return [f"+1{_HOME_AREA}{_HOME_EXCHANGE}{thousand}" for thousand in range(1, 10)]
    return []


def _exchange(rng: Random, local: float) -> str:
    if rng.random() < local:
        return f"+1{_HOME_AREA}{rng.choice(_LOCAL_EXCHANGES)}"
    return f"+1{_AREA_CODES[popular(rng, len(_AREA_CODES))]}{rng.choice(_EXCHANGES)}"
