"""How each number has called before, in a few words: the `history` field."""

from collections import OrderedDict
from typing import Any

KINDS = ("first call", "redial", "same line", "regular", "other lines", "many lines")
FIRST, REDIAL, SAME, REGULAR, OTHER, MANY = KINDS

_NUMBERS_KEPT = 20_000
_LINES_KEPT = 16
_REDIAL_SECONDS = 600


class History:
    """The lines that recent numbers have called. The number unseen for longest is forgotten first."""

    def __init__(self) -> None:
        # When it last called, how often a line new to it, how often a known one, and those lines.
        self._callers: OrderedDict[str, tuple[float, int, int, tuple[str | None, ...]]] = OrderedDict()

    def see(self, caller: str | None, callee: str | None, now: float) -> str | None:
        """Note a call, and say which of `KINDS` it is."""
        if caller is None:
            return None
        callers = self._callers
        if (known := callers.pop(caller, None)) is None:
            callers[caller] = now, 0, 0, (callee,)
            if len(callers) > _NUMBERS_KEPT:
                callers.popitem(last=False)
            return FIRST
        last, new, again, lines = known
        if callee not in lines:
            new, lines = new + 1, (callee, *lines[: _LINES_KEPT - 1])
            kind = REGULAR if again >= max(new, 2) else OTHER
        elif not (new or again) and now - last < _REDIAL_SECONDS:
            kind = REDIAL  # dialling twice does not make a repeat caller
        else:
            again += 1
            kind = REGULAR if again >= 2 else SAME
        callers[caller] = now, new, again, lines
        return MANY if new >= 5 and new > 2 * again + 3 else kind

    def dump(self) -> dict[str, Any]:
        return dict(self._callers)

    def restore(self, state: dict[str, Any]) -> None:
        self._callers = OrderedDict((caller, (*row[:3], tuple(row[3]))) for caller, row in state.items())
