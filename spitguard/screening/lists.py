"""The allow and block lists."""

import re
from collections.abc import ItemsView
from typing import Literal

from spitguard.screening import numbers

Verdict = Literal["allow", "block"]

_PREFIX = re.compile(r"\+?[0-9]{1,15}")
_NAMED = "sip:"


def entry(text: str, region: str) -> str:
    """The one spelling of a list entry: `+12025550143`, a prefix `+1900*`, a short code, or `sip:alice`."""
    bare = numbers.strip_punctuation(text)
    if bare.endswith("*") and not bare.lower().startswith(_NAMED):
        prefix = numbers.international_prefix(bare[:-1], region) if _PREFIX.fullmatch(bare[:-1]) else ""
        if not _PREFIX.fullmatch(prefix):
            raise ValueError(f"{text!r} is not a prefix: write the first digits and a star, as in +1900*")
        return prefix + "*"
    number = numbers.normalise(text, region)
    if number is None:
        raise ValueError(f"{text!r} is not a number; the `withheld` setting decides on withheld callers")
    found = entry_for(number)
    if found.startswith(_NAMED) and not bare.lower().lstrip("<").startswith((_NAMED, "sips:")):
        raise ValueError(
            f"{text!r} is not a full phone number in region {region}: add the area or country code, "
            "or write sip:NAME for a caller that shows no number"
        )
    return found


def entry_for(caller: str) -> str:
    """The entry that matches just this caller, as a decision shows it."""
    return caller if numbers.is_phone_number(caller) or numbers.is_extension(caller) else _NAMED + caller


class Lists:
    """Entries, spelt as `entry` gives them, each with its verdict."""

    def __init__(self) -> None:
        self._verdicts: dict[str, Verdict] = {}
        self._prefix_lengths: list[int] = []

    def put(self, entry: str, verdict: Verdict) -> None:
        self._verdicts[entry] = verdict
        if is_prefix(entry) and len(entry) - 1 not in self._prefix_lengths:
            self._prefix_lengths = sorted([*self._prefix_lengths, len(entry) - 1], reverse=True)

    def remove(self, entry: str) -> bool:
        return self._verdicts.pop(entry, None) is not None

    def items(self) -> ItemsView[str, Verdict]:
        return self._verdicts.items()

    def match(self, caller: str) -> tuple[str, Verdict] | None:
        """The most specific entry that covers the caller."""
        if not self._verdicts:
            return None
        exact = entry_for(caller)
        for candidate in (exact, *[exact[:length] + "*" for length in self._prefix_lengths]):
            if verdict := self._verdicts.get(candidate):
                return candidate, verdict
        return None


def is_prefix(entry: str) -> bool:
    return entry.startswith("+") and entry.endswith("*")
