"""What a sender's conduct says of a message. Each function gives log odds that it is wanted."""

import math
from collections import Counter
from collections.abc import Sequence

from spitguard.screening.marks import Mark

OWN_SPAM_CALLER, OWN_SPAM_SCRIPT = -12.0, -9.0
"""A line's own mark. Honest senders share templates, so one on a script counts for less."""
_OWN_WANTED = 5.0
"""Too little for a scam to ring by forging a number that was marked as wanted."""
_OTHERS_MARK, _MOST_MARKS = 2.5, 3
_POOL = 3
"""So many numbers may send one script before any of them has to be seen twice."""
_STEADY, _MOST_STEADY = 0.6, 1.5
_ROTATING, _MOST_ROTATING = 1.5, 4.5
_FAILED_VERIFICATION = -1.0


def of_steadiness(callers: Sequence[int], caller: int | None) -> float:
    """`callers` sent this script lately, this call included. It earns little: spam can keep a number too."""
    return min(_STEADY * math.log2(max(callers.count(caller), 1)), _MOST_STEADY)


def of_rotation(callers: Sequence[int]) -> float:
    """Spam shows a new number on each call, where a pool's numbers come round again."""
    once = sum(calls == 1 for calls in Counter(callers).values())
    if once <= _POOL:
        return 0.0
    return -min(_ROTATING * math.log2(once / _POOL), _MOST_ROTATING) * once / len(callers)


def of_marks(marks: Sequence[Mark], line: str | None, own_spam: float) -> float:
    """This line's latest mark, or else a vote in which each other line has one voice."""
    latest: dict[str | int, bool] = {mark.line or -place: mark.spam for place, mark in enumerate(marks)}
    if line is not None and line in latest:
        return own_spam if latest[line] else _OWN_WANTED
    votes = len(latest) - 2 * sum(latest.values())
    return _OTHERS_MARK * max(-_MOST_MARKS, min(votes, _MOST_MARKS))


def of_attestation(attestation: str | None) -> float:
    """A claim can be forged, so it can only count against a call."""
    return _FAILED_VERIFICATION if attestation and attestation.endswith("failed") else 0.0
