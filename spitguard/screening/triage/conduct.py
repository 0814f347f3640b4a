"""What a sender's conduct says of a message. Each function gives log odds that it is wanted."""

import math
from collections.abc import Sequence

from spitguard.screening.triage.marks import Mark

_POOL = 3
"""So many numbers may send one script before any of them has to be seen twice."""
_STEADY, _MOST_STEADY = 0.6, 1.5
_ROTATING, _MOST_ROTATING = 1.5, 3.5
_OWN_MARK, _OTHERS_MARK, _MOST_MARKS = 8.0, 2.5, 3
_FAILED_VERIFICATION = -1.0


def of_numbers(callers: Sequence[int | None], caller: int | None) -> float:
    """`callers` sent this script lately, this call included. Spam changes its number, and a school does not.

    Steadiness earns little, since a spammer can keep a number too.
    """
    if caller is not None and (calls := callers.count(caller)) > 1:
        return min(_STEADY * math.log2(calls), _MOST_STEADY)
    shown = [number for number in callers if number is not None]
    once = sum(shown.count(number) == 1 for number in shown)
    if once <= _POOL:
        return 0.0
    return -min(_ROTATING * math.log2(once / _POOL), _MOST_ROTATING) * once / len(shown)


def of_marks(marks: Sequence[Mark], line: int | None) -> float:
    """This line's latest mark, or else a vote in which each other line has one voice."""
    latest = {mark.line: -1 if mark.spam else 1 for mark in marks}
    if line in latest:
        return _OWN_MARK * latest[line]
    return _OTHERS_MARK * max(-_MOST_MARKS, min(sum(latest.values()), _MOST_MARKS))


def of_attestation(attestation: str | None) -> float:
    """A claim can be forged, so it can only count against a call."""
    return _FAILED_VERIFICATION if attestation and attestation.endswith("failed") else 0.0
