"""The learner's balls: finding those that hold a call, growing them and pruning them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from operator import attrgetter, itemgetter, ne
from typing import Any, Literal, NamedTuple

from spitguard.bandit.index import BallIndex
from spitguard.bandit.policy import Context

MAX_PER_VIEW = 8192
MAX_WIDE = 128
RECENT, BUSY, YOUNG = 300, 35, 3000
"""Gaps and ages, counted in the site's calls so that they hold at any rate."""

_KEYS_SCALE = 1.2
_WORTH_KEEPING, _PRUNED_AT_ONCE = 4.0, 16
_PACES = 4
_NEW, _QUIET, _STEADY, _QUICK = range(_PACES)


class View(NamedTuple):
    """A few fields that are looked at together. Each set of values seen in them is a ball of radius 0."""

    places: tuple[int, ...]
    """A call has no such ball unless it has a value in the first."""
    variance: float
    """How much such a ball is expected to say about its calls."""
    pace: Literal["burst", "rate"] | None = None
    """Whether it also counts that the ball is young and has just been called, or that it is busy."""
    pace_variance: float = 0.0


class Ball:
    """A Gaussian offset to the score for spam, and one to the score for spam that can press a key."""

    __slots__ = (
        *("mean", "variance", "keys", "keys_variance", "haste", "record", "calls", "failed", "short"),
        *("seen", "born", "prior", "places", "centre", "radius"),
    )

    def __init__(self, prior: float, now: int, places: tuple[int, ...], centre: Any) -> None:
        self.mean = self.keys = 0.0
        self.haste = 0.0
        """The log of how much likelier its talk times are of spam, since it last passed a test."""
        self.record = 0.0
        """For a caller's own ball, the same for all that is known of their latest calls."""
        self.variance = self.prior = prior
        self.keys_variance = prior * _KEYS_SCALE
        self.calls = self.failed = self.short = self.radius = 0
        self.seen = self.born = now
        self.places, self.centre = places, centre

    def shared_with(self, context: Context) -> tuple[int, ...]:
        pairs = zip(self.places, self.centre, strict=True)
        return tuple([place for place, value in pairs if value and value == context[place]])

    def take_up(self, row: Sequence[Any]) -> "Ball":
        self.mean, self.variance, self.keys, self.keys_variance, self.haste, self.record = row[:6]
        self.calls, self.failed, self.short, self.seen, self.born = row[6:]
        return self


_row = attrgetter(*Ball.__slots__[:11])


class Cover:
    """Balls over each view, and wide ones over all fields, which allow some mismatches."""

    def __init__(self, fields: int, views: Sequence[View], histories: int) -> None:
        self.clock = self.founded = 0
        """A ball born by `founded` is young only because the learner is, so it is never in a burst."""
        self.rang: deque[Context] = deque(maxlen=32)
        """The latest calls that were let ring."""
        self._everywhere = tuple(range(fields))
        self._views = views
        self._tables: list[dict[Context, Ball]] = [{} for _ in views]
        self._paces = [
            [Ball(view.pace_variance, 0, (), ()) for _ in range(histories * _PACES if view.pace else 0)]
            for view in views
        ]
        self._lookups = [
            (view.places[0], _picker(view.places), table, paces, view.pace == "burst", view)
            for view, table, paces in zip(views, self._tables, self._paces, strict=True)
        ]
        self._wide: list[Ball] = []
        self._index = BallIndex(fields)

    def __len__(self) -> int:
        return sum(map(len, self._tables)) + len(self._wide)

    def __iter__(self) -> Iterator[Ball]:
        for table in self._tables:
            yield from table.values()
        yield from self._wide

    def visit(self, context: Context, history: int) -> tuple[list[Ball], list[Ball], list[Ball]]:
        """Count a call. Gives its balls, the offsets for how fast their calls come, and those in a burst."""
        self.clock = now = self.clock + 1
        balls, offsets, bursting = [], [], []
        first = history * _PACES
        for lead, centre_of, table, paces, bursts, view in self._lookups:
            if not context[lead]:
                continue
            centre = centre_of(context)
            ball = table.get(centre)
            if ball is None:
                if len(table) >= MAX_PER_VIEW:
                    _prune(table)
                ball = table[centre] = Ball(view.variance, now, view.places, centre)
                pace = _NEW
            else:
                gap, ball.seen = now - ball.seen, now
                if gap > RECENT:
                    pace = _QUIET
                elif now - ball.born > YOUNG if bursts else gap > BUSY:
                    pace = _STEADY
                else:
                    pace = _QUICK
                    if bursts and ball.born > self.founded:
                        bursting.append(ball)
            ball.calls += 1
            balls.append(ball)
            if paces:
                offsets.append(paces[first + pace])
        for slot in self._index.holding(context):
            ball = self._wide[slot]
            ball.calls += 1
            ball.seen = now
            balls.append(ball)
        return balls, offsets, bursting

    def grow(self, context: Context, radii: Sequence[int], variance: float, crowd: float) -> Iterator[Ball]:
        """Wide balls centred on the call, of each radius that has none around it and would not be crowded."""
        taken = {self._wide[slot].radius for slot in self._index.holding(context)}
        for radius in radii:
            if radius not in taken and context.count(None) <= radius:
                if self._is_crowded(context, radius, crowd):
                    return  # and so would any wider one be
                ball = Ball(variance, self.clock, self._everywhere, context)
                ball.radius, ball.calls = radius, 1
                self._add_wide(ball)
                yield ball

    def resting_on(self, values: Mapping[int, frozenset[str]]) -> Iterator[Ball]:
        """The balls whose centre has one of these values. Views that look at none of them are not read."""
        for view, table in zip(self._views, self._tables, strict=True):
            if view.places[0] in values:
                concerned = values[view.places[0]]
                yield from (ball for centre, ball in table.items() if centre[0] in concerned)
        yield from (
            ball for ball in self._wide if any(ball.centre[at] in them for at, them in values.items())
        )

    def parent(self, ball: Ball) -> Ball | None:
        """The narrowest broader ball that holds its centre."""
        if ball.radius:
            wider = [self._wide[slot] for slot in self._index.holding(ball.centre)]
            if wider := [other for other in wider if other.radius > ball.radius]:
                return min(wider, key=attrgetter("radius"))
        centre = dict(zip(ball.places, ball.centre, strict=True))
        for _, _, table, _, _, view in self._lookups[::-1] if ball.radius else self._lookups:
            if set(view.places) < centre.keys() and (found := table.get(tuple(map(centre.get, view.places)))):
                return found
        return None

    def dump(self) -> dict[str, Any]:
        views = {
            str(view.places): {
                "balls": [(centre, *_row(ball)) for centre, ball in table.items()],
                "paces": list(map(_row, paces)),
            }
            for view, table, paces in zip(self._views, self._tables, self._paces, strict=True)
        }
        wide = [(ball.centre, ball.radius, ball.prior, *_row(ball)) for ball in self._wide]
        return {"clock": [self.clock, self.founded], "views": views, "wide": wide, "rang": list(self.rang)}

    def restore(self, state: dict[str, Any]) -> None:
        self.clock, self.founded = state["clock"]
        self.rang.clear()
        self.rang.extend(map(tuple, state["rang"]))
        for view, table, paces in zip(self._views, self._tables, self._paces, strict=True):
            saved = state["views"][str(view.places)]
            table.clear()
            for row in saved["balls"]:
                centre = tuple(row[0])
                table[centre] = Ball(view.variance, 0, view.places, centre).take_up(row[1:])
            for offset, row in zip(paces, saved["paces"], strict=True):
                offset.take_up(row)
        self._wide, self._index = [], BallIndex(len(self._everywhere))
        for centre, radius, prior, *row in state["wide"]:
            ball = Ball(prior, 0, self._everywhere, tuple(centre)).take_up(row)
            ball.radius = radius
            self._add_wide(ball)

    def _is_crowded(self, centre: Context, radius: int, share: float) -> bool:
        held = (True for other in self.rang if sum(map(ne, centre, other)) <= radius)
        return any(islice(held, int(share * len(self.rang)), None))

    def _add_wide(self, ball: Ball) -> None:
        """At the limit it takes the place of the one unseen for longest."""
        wide, fields = self._wide, len(self._everywhere)
        if len(wide) < MAX_WIDE:
            slot = len(wide)
            wide.append(ball)
        else:
            old = min(wide, key=attrgetter("seen"))
            slot = wide.index(old)
            self._index.remove(slot, old.centre, fields - old.radius)
            wide[slot] = ball
        self._index.add(slot, ball.centre, fields - ball.radius)


def _picker(places: tuple[int, ...]) -> "itemgetter[Any]":
    """Gives a tuple, even of one value."""
    return itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))


def _prune(table: dict[Context, Ball]) -> None:
    """Drop the balls unseen for longest. As many again that say much may be only weakened instead."""
    count = spare = len(table) // _PRUNED_AT_ONCE + 1
    for ball in sorted(table.values(), key=attrgetter("seen")):
        if abs(ball.mean) > _WORTH_KEEPING and spare:
            ball.mean *= 0.998
            spare -= 1
        else:
            del table[ball.centre]
            if not (count := count - 1):
                return
