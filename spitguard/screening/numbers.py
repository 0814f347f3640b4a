"""Telephone numbers: one spelling for each, and where one lies from another."""

import re
from functools import lru_cache
from urllib.parse import unquote

import phonenumbers
from phonenumbers import PhoneMetadata, PhoneNumber, PhoneNumberFormat, ValidationResult

from spitguard.text import printable

MAX_USER_LENGTH = 128
SHORTEST_NUMBER = 7
"""Digits. Anything shorter is an extension or a short code."""

_WITHHELD = frozenset(
    ("", "anonymous", "unknown", "unavailable", "private", "restricted", "blocked", "withheld", "266696687")
)
_NORTH_AMERICAN = re.compile(r"(?:\+?1)?([2-9][0-9]{9})")
_ASSIGNABLE = re.compile(r"\+1[2-9][0-8][0-9][2-9][0-9]{6}")
_TOLL_FREE = ("+1800", "+1833", "+1844", "+1855", "+1866", "+1877", "+1888", "+800")
_E164 = re.compile(r"\+[1-9][0-9]{6,14}")
_IN_URI = re.compile(r"<?(?:tel|sips?):([^@;>]*)", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\s()./\-\u2010-\u2015\u2212\u200e\u200f\u202a-\u202e]")
_DIALLED = re.compile(r"\+?\d+")
_EXTENSION = re.compile(rf"[*#]*[0-9]{{1,{SHORTEST_NUMBER - 1}}}#?")
_SOS = re.compile(r"(?:(?:urn:)?service:)?sos(?:\.[a-z.-]+)?", re.IGNORECASE)
_COUNTRY_CODES = frozenset(f"+{code}" for code in phonenumbers.COUNTRY_CODE_TO_REGION_CODE)
_NORTH_AMERICA = frozenset(phonenumbers.COUNTRY_CODE_TO_REGION_CODE[1])


def known_region(code: str) -> str:
    if code.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError(f"{code!r} is not a two-letter country code such as US, GB or DE")
    return code.upper()


def normalise(text: str | None, region: str) -> str | None:
    """E.164 if `text` is a phone number in any spelling, None if it is withheld, or else the text itself."""
    if not text:
        return None
    if region in _NORTH_AMERICA and (match := _NORTH_AMERICAN.fullmatch(text)):
        return "+1" + match[1]
    return _normalise(text[:MAX_USER_LENGTH], region)


@lru_cache(maxsize=8192)
def _normalise(text: str, region: str) -> str | None:
    text = text.strip()
    if in_uri := _IN_URI.match(text):
        text = in_uri[1]
    bare = strip_punctuation(unquote(text))
    if is_withheld(bare):
        return None
    if _is_plain_e164(bare):
        return bare
    if len(bare) >= SHORTEST_NUMBER and _DIALLED.fullmatch(bare) and (number := _best_reading(bare, region)):
        return phonenumbers.format_number(number, PhoneNumberFormat.E164)
    return printable(text)


def is_withheld(user: str) -> bool:
    return user.lstrip("+0").lower() in _WITHHELD


def strip_punctuation(text: str) -> str:
    return _PUNCTUATION.sub("", text)


def _is_plain_e164(text: str) -> bool:
    """Whether it is spelt right already, with no trunk prefix left after the country code."""
    return bool(_E164.fullmatch(text)) and text[len(country_code(text))] not in "0+"


def _best_reading(digits: str, region: str) -> PhoneNumber | None:
    """As dialled in the region or, if only that gives a valid number, as international without its plus."""
    local = _read(digits, region)
    if local and phonenumbers.is_valid_number(local):
        return local
    abroad = _read("+" + digits.removeprefix("00"), region) if len(digits) > 10 else None
    if abroad and phonenumbers.is_valid_number(abroad):
        return abroad
    if local and phonenumbers.is_possible_number_with_reason(local) == ValidationResult.IS_POSSIBLE:
        return local
    return None


def _read(digits: str, region: str) -> PhoneNumber | None:
    try:
        return phonenumbers.parse(digits, region)
    except phonenumbers.NumberParseException:
        return None


def international_prefix(digits: str, region: str) -> str:
    """How E.164 numbers begin when, dialled in the region, they begin with `digits`."""
    if digits.startswith("+"):
        return digits
    plan = PhoneMetadata.metadata_for_region(region)
    assert plan is not None
    if abroad := re.match(plan.international_prefix or "00", digits):
        return "+" + digits[abroad.end() :]
    return f"+{plan.country_code}{digits.removeprefix(plan.national_prefix or '')}"


def is_phone_number(number: str | None) -> bool:
    """Whether something that `normalise` gave is in E.164."""
    return number is not None and _E164.fullmatch(number) is not None


def is_extension(number: str | None) -> bool:
    return number is not None and _EXTENSION.fullmatch(number) is not None


def country_code(number: str) -> str:
    """The `+44` of an E.164 number, or "" if no country has its code."""
    for length in (2, 3, 4):
        if number[:length] in _COUNTRY_CODES:
            return number[:length]
    return ""


@lru_cache(maxsize=4096)
def is_emergency(dialled: str, region: str) -> bool:
    """Whether that reaches emergency services, also after a 9 or 0 for an outside line or a country code."""
    if _SOS.fullmatch(dialled):
        return True
    digits = strip_punctuation(dialled)
    home = f"+{phonenumbers.country_code_for_region(region)}"
    spellings = {digits.removeprefix(prefix) for prefix in ("", "9", "0", "+", home, home[1:])}
    return any(
        short in ("112", "911") or (short.isdigit() and phonenumbers.is_emergency_number(short, region))
        for short in spellings
        if len(short) < SHORTEST_NUMBER
    )


def locality(caller: str | None, callee: str | None, home: str) -> str:
    """What kind of number the caller shows, seen from the line called. `home` is our country code."""
    if caller is None:
        return "withheld"
    if not _ASSIGNABLE.fullmatch(caller):
        if not _E164.fullmatch(caller):
            return "not a phone number"
        if caller.startswith("+1"):
            return "invalid"
    if caller.startswith(_TOLL_FREE):
        return "toll-free"
    if callee and caller[:-7] == callee[:-7]:
        return "same exchange" if caller[:-4] == callee[:-4] else "same area"
    return "national" if caller.startswith(home) else "foreign"
