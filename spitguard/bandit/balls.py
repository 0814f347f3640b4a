"""The learner's balls: finding those that hold a call, growing them and pruning them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from operator import attrgetter, itemgetter
from typing import Any, Literal, NamedTuple

from spitguard.bandit.hamming import BallIndex, distance
from spitguard.bandit.policy import Context, Schema

MAX_PER_VIEW = 8192
MAX_WIDE = 128
RECENT, BUSY, YOUNG = 300, 35, 3000
"""Gaps and ages, counted in the site's calls so that they hold at any rate."""

_DTMF_SCALE = 1.2
_WORTH_KEEPING, _PRUNED_AT_ONCE = 4.0, 16
_RATES = ("new", "quiet", "steady", "quick")
_NEW, _QUIET, _STEADY, _QUICK = range(len(_RATES))


class View(NamedTuple):
    """A few fields that are looked at together. Each set of values seen in them is a ball of radius 0."""

    places: tuple[int, ...]
    """A call has no such ball unless it has a value in the first."""
    variance: float
    """How much such a ball is expected to say about its calls."""
    rate: Literal["burst", "rate"] | None = None
    """Whether it also counts that the ball is young and has just been called, or that it is busy."""
    rate_variance: float = 0.0


_SAVED = (
    *("centre", "mean", "variance", "dtmf", "dtmf_variance", "talk_llr", "caller_llr"),
    *("calls", "failed", "failed_elsewhere", "short", "seen", "born", "at"),
)
_row = attrgetter(*_SAVED)


class Ball:
    """A Gaussian offset to the score for spam, and one to the score for spam that can press a key."""

    __slots__ = (*_SAVED, "prior", "places", "radius")

    def __init__(self, prior: float, now: int, places: tuple[int, ...], centre: Any) -> None:
        self.mean = self.dtmf = 0.0
        self.talk_llr = 0.0
        """The log of how much likelier its talk times are of spam, since it last passed a test."""
        self.caller_llr = 0.0
        """For a caller's own ball, the same for all that is known of their latest calls."""
        self.variance = self.prior = prior
        self.dtmf_variance = prior * _DTMF_SCALE
        self.calls = self.failed = self.failed_elsewhere = self.short = self.radius = 0
        self.seen = self.born = now
        self.at = 0.0
        """By the calendar, when a call last had the values of its centre."""
        self.places, self.centre = places, centre

    def shared_with(self, context: Context) -> tuple[int, ...]:
        pairs = zip(self.places, self.centre, strict=True)
        return tuple([place for place, value in pairs if value and value == context[place]])

    def take_up(self, columns: Sequence[str], row: Sequence[Any]) -> "Ball":
        for name, value in zip(columns, row, strict=True):
            if name in _SAVED:
                setattr(self, name, value)
        self.centre = tuple(self.centre)
        return self


class Cover:
    """Balls over each view, and wide ones over all fields, which allow some mismatches."""

    def __init__(self, schema: Schema, views: Sequence[View], histories: Sequence[str]) -> None:
        self._schema, fields = schema, len(schema.names)
        self._rate_names = [f"{history}, {rate}" for history in histories for rate in _RATES]
        self.clock = self.founded = 0
        """A ball born by `founded` is young only because the learner is, so it is never in a burst."""
        self.rang: deque[Context] = deque(maxlen=32)
        """The latest calls that were let ring."""
        self._everywhere = tuple(range(fields))
        self._views = views
        self._tables: list[dict[Context, Ball]] = [{} for _ in views]
        self._rates = [
            [Ball(view.rate_variance, 0, (), ()) for _ in self._rate_names if view.rate] for view in views
        ]
        self._lookups = [
            (view.places[0], _picker(view.places), table, rates, view.rate == "burst", view)
            for view, table, rates in zip(views, self._tables, self._rates, strict=True)
        ]
        self._wide: list[Ball] = []
        self._index = BallIndex(fields)

    def __len__(self) -> int:
        return sum(map(len, self._tables)) + len(self._wide)

    def __iter__(self) -> Iterator[Ball]:
        for table in self._tables:
            yield from list(table.values())
        yield from list(self._wide)

    def visit(
        self, context: Context, history: int, at: float | None
    ) -> tuple[list[Ball], list[Ball], list[Ball]]:
        """A call's balls, the offsets for how fast their calls come, and those in a burst.

        The call is counted if it has a time. Without one nothing changes, and new balls wait for `keep`.
        """
        if at is not None:
            self.clock += 1
        now = self.clock
        balls, offsets, bursting = [], [], []
        first = history * len(_RATES)
        for lead, centre_of, table, rates, bursts, view in self._lookups:
            if not context[lead]:
                continue
            centre = centre_of(context)
            ball = table.get(centre)
            if ball is None:
                ball = Ball(view.variance, now, view.places, centre)
                if at is not None:
                    _insert(table, ball)
                rate = _NEW
            else:
                gap = now - ball.seen
                if gap > RECENT:
                    rate = _QUIET
                elif now - ball.born > YOUNG if bursts else gap > BUSY:
                    rate = _STEADY
                else:
                    rate = _QUICK
                    if bursts and ball.born > self.founded:
                        bursting.append(ball)
            if at is not None:
                ball.calls += 1
                ball.seen, ball.at = now, at
            balls.append(ball)
            if rates:
                offsets.append(rates[first + rate])
        for slot in self._index.holding(context):
            ball = self._wide[slot]
            if at is not None:
                ball.calls += 1
                ball.seen = now
            balls.append(ball)
        return balls, offsets, bursting

    def keep(self, balls: list[Ball], at: float) -> None:
        """Take in the balls of a call that was not counted, as something has been learned from it."""
        tables = {view.places: table for view, table in zip(self._views, self._tables, strict=True)}
        for ball in balls:
            ball.seen = self.clock
            if ball.places in tables and not ball.radius:
                ball.at = max(ball.at, at)
                if ball.centre not in tables[ball.places]:
                    _insert(tables[ball.places], ball)

    def forget(self, before: float) -> None:
        for table in self._tables:
            for centre in [centre for centre, ball in table.items() if ball.at < before]:
                del table[centre]
        self._set_wide([ball for ball in self._wide if ball.at >= before])

    def grow(
        self, context: Context, radii: Sequence[int], variance: float, crowd: float, at: float
    ) -> Iterator[Ball]:
        """Wide balls centred on the call, of each radius that has none around it and would not be crowded."""
        taken = {self._wide[slot].radius for slot in self._index.holding(context)}
        for radius in radii:
            if radius not in taken and context.count(None) <= radius:
                if self._is_crowded(context, radius, crowd):
                    return  # and so would any wider one be
                ball = Ball(variance, self.clock, self._everywhere, context)
                ball.radius, ball.at = radius, at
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
            wider = [other for other in list(self._wide) if other.radius > ball.radius]
            if wider := [other for other in wider if distance(other.centre, ball.centre) <= other.radius]:
                return min(wider, key=attrgetter("radius"))
        centre = dict(zip(ball.places, ball.centre, strict=True))
        for _, _, table, _, _, view in self._lookups[::-1] if ball.radius else self._lookups:
            if set(view.places) < centre.keys() and (found := table.get(tuple(map(centre.get, view.places)))):
                return found
        return None

    def dump(self) -> dict[str, Any]:
        views = {
            self._name_of(view): {
                "balls": [_row(ball) for ball in list(table.values())],
                "rates": dict(zip(self._rate_names, map(_row, rates), strict=False)),
            }
            for view, table, rates in zip(self._views, self._tables, self._rates, strict=True)
        }
        wide = [(ball.radius, ball.prior, _row(ball)) for ball in list(self._wide)]
        names = {"fields": self._schema.names, "columns": _SAVED}
        return names | {"clock": self.clock, "founded": self.founded, "views": views, "wide": wide}

    def restore(self, state: dict[str, Any]) -> None:
        """A view, field or column that was not saved starts afresh."""
        self.clock, self.founded, columns = state["clock"], state["founded"], state["columns"]
        self.rang.clear()
        for view, table, rates in zip(self._views, self._tables, self._rates, strict=True):
            saved = state["views"].get(self._name_of(view), {"balls": [], "rates": {}})
            table.clear()
            for row in saved["balls"]:
                ball = Ball(view.variance, 0, view.places, ()).take_up(columns, row)
                table[ball.centre] = ball
            for name, offset in zip(self._rate_names, rates, strict=False):
                if name in saved["rates"]:
                    offset.take_up(columns, saved["rates"][name])
        read, wide = self._schema.reader(state["fields"]), []
        for radius, prior, row in state["wide"]:
            wide.append(ball := Ball(prior, 0, self._everywhere, ()).take_up(columns, row))
            ball.radius, ball.centre = radius, read(ball.centre)
        self._set_wide(wide)

    def _name_of(self, view: View) -> str:
        return " ".join(self._schema.names[place] for place in view.places)

    def _set_wide(self, balls: list[Ball]) -> None:
        self._wide, self._index = [], BallIndex(len(self._everywhere))
        for ball in balls:
            self._add_wide(ball)

    def _is_crowded(self, centre: Context, radius: int, share: float) -> bool:
        held = (True for other in self.rang if distance(centre, other) <= radius)
        return any(islice(held, int(share * len(self.rang)), None))

    def _add_wide(self, ball: Ball) -> None:
        """At the limit it takes the place of the one unseen for longest."""
        wide = self._wide
        if len(wide) < MAX_WIDE:
            slot = len(wide)
            wide.append(ball)
        else:
            old = min(wide, key=attrgetter("seen"))
            slot = wide.index(old)
            self._index.remove(slot, old.centre, old.radius)
            wide[slot] = ball
        self._index.add(slot, ball.centre, ball.radius)


def _picker(places: tuple[int, ...]) -> "itemgetter[Any]":
    """Gives a tuple, even of one value."""
    return itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))


def _insert(table: dict[Context, Ball], ball: Ball) -> None:
    if len(table) >= MAX_PER_VIEW:
        _prune(table)
    table[ball.centre] = ball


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
