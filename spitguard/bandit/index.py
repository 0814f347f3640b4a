"""Finds the Hamming balls that hold a call in one sum of big integers."""

from spitguard.bandit.policy import Context

_LANE = 5
_TOP = 1 << _LANE - 1
MAX_FIELDS = _TOP


class BallIndex:
    """Each ball is a 5-bit counter within an integer. Each field value has a 1 in the balls centred on it.

    A ball's count starts at 16 less the matches it needs, so once a call's values are added up, its top bit
    says whether it holds the call.
    """

    def __init__(self, fields: int) -> None:
        if fields > MAX_FIELDS:
            raise ValueError(f"a context may have {MAX_FIELDS} fields at most, not {fields}")
        self._centred_on: list[dict[str | None, int]] = [{} for _ in range(fields)]
        self._start = self._tops = 0

    def add(self, slot: int, centre: Context, matches: int) -> None:
        """Put in `slot` a ball that holds the calls which equal `centre` in `matches` fields or more."""
        self._change(1 << slot * _LANE, centre, matches)

    def remove(self, slot: int, centre: Context, matches: int) -> None:
        self._change(-1 << slot * _LANE, centre, matches)

    def holding(self, context: Context) -> list[int]:
        """The slots of the balls that hold a call, highest first."""
        found = sum(filter(None, map(dict.get, self._centred_on, context)), self._start) & self._tops
        slots = []
        while found:
            length = found.bit_length()
            found ^= 1 << length - 1
            slots.append(length // _LANE - 1)
        return slots

    def _change(self, unit: int, centre: Context, matches: int) -> None:
        for balls, value in zip(self._centred_on, centre, strict=True):
            if value is not None and (counts := balls.pop(value, 0) + unit):
                balls[value] = counts
        self._start += unit * (_TOP - matches)
        self._tops += unit * _TOP
