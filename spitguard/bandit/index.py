"""Finds the Hamming balls that hold a call, among thousands, in a few big-integer operations."""

from collections.abc import Iterator

from spitguard.bandit.policy import Context

_PLANES = 5
_TOP = 1 << _PLANES - 1
MAX_FIELDS = _TOP


class BallIndex:
    """Each ball is one bit. Each field value has the set of balls whose centre holds it.

    A call's sets are added up in a bit-sliced counter, one integer for each binary digit. A ball's count
    starts at 16 less the matches it needs, so the top digit ends up as the set of balls that hold the call.
    """

    def __init__(self, fields: int) -> None:
        if fields > MAX_FIELDS:
            raise ValueError(f"a context may have {MAX_FIELDS} fields at most, not {fields}")
        self._centred_on: list[dict[str | None, int]] = [{} for _ in range(fields)]
        self._start = [0] * _PLANES

    def add(self, slot: int, centre: Context, matches: int) -> None:
        """Put in `slot` a ball that holds the calls which equal `centre` in `matches` fields or more."""
        bit = 1 << slot
        for balls, value in zip(self._centred_on, centre, strict=True):
            if value is not None:
                balls[value] = balls.get(value, 0) | bit
        for plane in range(_PLANES):
            if (_TOP - matches) >> plane & 1:
                self._start[plane] |= bit

    def holding(self, context: Context) -> Iterator[int]:
        """The slots of the balls that hold a call, highest first."""
        ones, twos, fours, eights, found = self._start
        for carry in filter(None, map(dict.get, self._centred_on, context)):
            ones, carry = ones ^ carry, ones & carry
            twos, carry = twos ^ carry, twos & carry
            fours, carry = fours ^ carry, fours & carry
            eights, found = eights ^ carry, found | eights & carry
        while found:
            slot = found.bit_length() - 1
            found ^= 1 << slot
            yield slot
