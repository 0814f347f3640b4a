"""What the words alone say of a message."""

from typing import NamedTuple


class Reading(NamedTuple):
    log_odds: float
    """That the message is wanted, at even prior odds."""
    notice: float
    """The chance that it is a machine's, if it is wanted."""


_WANTED = {"appointment", "reminder", "code", "verification", "school", "prescription", "pharmacy", "pickup"}
_WANTED |= {
    "delivery",
    "closed",
    "tomorrow",
    "confirm",
    "reschedule",
    "ready",
    "outage",
    "flight",
    "am",
    "pm",
}
_SPAM = {
    "warranty",
    "legal",
    "suspended",
    "fraudulent",
    "suspicious",
    "qualify",
    "eligible",
    "amazon",
    "debt",
}
_SPAM |= {"officer", "social", "offer", "irs", "medicare", "rate", "kindly", "loan", "arrest", "relief"}


def read(words: list[str]) -> Reading:
    return Reading(2.5 * (len(_WANTED.intersection(words)) - len(_SPAM.intersection(words))), 1.0)
