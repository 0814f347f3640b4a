"""How each number has called before, in a few words: the `history` field."""

from collections import OrderedDict
from typing import Any

_NUMBERS_KEPT = 20_000
_LINES_KEPT = 16


class History:
    """The lines that recent numbers have called. The number unseen for longest is forgotten first."""

    def __init__(self) -> None:
        self._lines: OrderedDict[str, tuple[str | None, ...]] = OrderedDict()

    def see(self, caller: str | None, callee: str | None, now: float) -> str | None:
        """Note a call, and say what was known of its caller before it."""
        if caller is None:
            return None
        lines = self._lines.pop(caller, ())
        self._lines[caller] = lines if callee in lines else (callee, *lines[: _LINES_KEPT - 1])
        if len(self._lines) > _NUMBERS_KEPT:
            self._lines.popitem(last=False)
        return "same line" if callee in lines else "other lines" if lines else "first call"

    def dump(self) -> dict[str, Any]:
        return dict(self._lines)

    def restore(self, state: dict[str, Any]) -> None:
        self._lines = OrderedDict((caller, tuple(lines)) for caller, lines in state.items())
