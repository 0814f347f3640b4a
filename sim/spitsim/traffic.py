"""A scenario's calls, in time order. Each population and each campaign is a SimPy process.

The processes keep time in calls, so that a scenario keeps its shape at any rate; `ArrivalClock` turns that
into seconds. Nothing here depends on what a gatekeeper does, so every policy meets the very same calls.
"""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import accumulate, count
from random import Random
from zlib import crc32

import simpy

from spitsim.calls import Outbound, Sender, SimulatedCall
from spitsim.directory import PLANS
from spitsim.draws import factor, happens, popular
from spitsim.groups import CampaignGroup, Group, Population
from spitsim.scenario import Scenario
from spitsim.senders import Senders

Process = Generator[simpy.Event, object, None]

START = 1_796_115_600.0
"""2026-12-01 09:00 UTC."""
_HOURLY = (9, 10, 10, 9, 9, 10, 9, 8, 7, 5, 4, 3, 2, 1, 0.5, 0.3, 0.2, 0.2, 0.2, 0.3, 0.5, 1, 3, 6)
"""How busy each hour is, from 09:00."""
_HELD_SECONDS = 3600.0
_CUT_SHORT = (0.05, 0.55)
"""How much of a recording is heard by a callee who hangs up on it."""
_REDIAL_SECONDS, _CALL_BACK_SECONDS = 180.0, 4 * 3600.0
"""Means."""
_LINE_STEP = 7919
"""A prime, which scatters one caller's lines over the site."""


def traffic(
    scenario: Scenario, seed: int, world: int | None = None, start: float = START
) -> Iterator[SimulatedCall]:
    """`scenario.calls` calls. Sites with different seeds and one `world` meet the same campaigns."""
    return iter(_Traffic(scenario, seed, seed if world is None else world, start))


class ArrivalClock:
    """The time by which a site has had so many calls, on average."""

    def __init__(self, scenario: Scenario, start: float) -> None:
        weights = _HOURLY if scenario.daily_rhythm else (1.0,) * 24
        self._start, self._per_day = start, scenario.calls_per_day
        self._by_hour = [0.0, *(part / sum(weights) for part in accumulate(weights[:-1])), 1.0]

    def __call__(self, calls: float) -> float:
        days, part = divmod(calls / self._per_day, 1.0)
        hour = bisect_right(self._by_hour, part) - 1
        low, high = self._by_hour[hour : hour + 2]
        return self._start + 3600 * (24 * days + hour + (part - low) / (high - low))

    def calls_by(self, at: float) -> float:
        """The reverse."""
        days, hours = divmod((at - self._start) / 3600, 24)
        low, high = self._by_hour[int(hours) : int(hours) + 2]
        return self._per_day * (days + low + (high - low) * (hours % 1))


class _Traffic:
    def __init__(self, scenario: Scenario, seed: int, world: int, start: float) -> None:
        self._scenario, self._seed, self._world = scenario, seed, world
        self._senders = Senders(scenario, seed, world)
        self._clock = ArrivalClock(scenario, start)
        self._env = simpy.Environment()
        self._placed = 0
        self._ready: deque[SimulatedCall] = deque()
        self._plan = PLANS[scenario.region]
        self._outbound: list[Outbound] = []
        total = sum(group.share for _, _, group in scenario.groups())
        for label, _, group in scenario.groups():
            rate = group.share / total / self._burst(group) / (1 + group.redials)
            if isinstance(group, Population):
                self._env.process(self._population(label, group, rate))
                continue
            rate = rate / group.at_once / group.reach
            for slot in range(group.at_once):
                self._env.process(self._one_campaign_after_another(label, group, slot, rate))

    def __iter__(self) -> Iterator[SimulatedCall]:
        for _ in range(self._scenario.calls):
            while not self._ready:
                self._env.step()
            yield self._ready.popleft()

    def _population(self, label: str, group: Population, rate: float) -> Process:
        rng = Random(f"{self._seed}/{label}")
        while True:
            yield self._env.timeout(rng.expovariate(rate))
            if rng.random() >= group.activity(self._placed):
                continue
            if happens(rng, group.dials_out):
                self._dial_out(rng, *self._member(rng, label, group))
            sender, line = self._member(rng, label, group)
            if happens(rng, group.call_backs):
                self._dial_out(rng, sender, line)
                self._after(
                    _CALL_BACK_SECONDS * factor(rng, 1.5), partial(self._dial, rng, group, sender, line)
                )
            else:
                self._dial(rng, group, sender, line)

    def _member(self, rng: Random, label: str, group: Population) -> tuple[Sender, int]:
        """One of a group, and a line that they deal with."""
        if not group.callers:
            return self._senders.stranger(label, rng), rng.getrandbits(32)
        sender = self._senders.regular(label, popular(rng, group.callers))
        first = crc32(f"{self._seed}/{sender.id}".encode())
        return sender, first + _LINE_STEP * rng.randrange(group.lines_each)

    def _dial_out(self, rng: Random, sender: Sender, line: int) -> None:
        """A firm with several numbers may well call back from another."""
        if number := sender.look.caller_id.show(rng.getrandbits(64))[0]:
            self._outbound.append(Outbound(self._line_number(line), number, self._clock(self._env.now)))

    def _one_campaign_after_another(
        self, label: str, group: CampaignGroup, slot: int, rate: float
    ) -> Process:
        world = Random(f"{self._world}/{label}/{slot}")
        lasts = group.lasts_days * self._scenario.calls_per_day if group.lasts_days else group.lasts
        for turn in count():
            life = lasts * world.expovariate(1) if lasts else math.inf
            own_rate = rate * factor(world, group.volume_variety) if lasts else rate
            paced = world.random() < group.paced
            rng = Random(f"{self._seed}/{label}/{slot}/{turn}")
            end = self._env.now + life
            if rng.random() < group.reach:
                make = partial(self._senders.campaign, label, f"{slot}.{turn}", group)
                yield from self._campaign(rng, group, make, own_rate, paced, end)
            yield self._env.timeout(end - self._env.now)

    def _campaign(
        self,
        rng: Random,
        group: CampaignGroup,
        make: Callable[[], Sender],
        rate: float,
        paced: bool,
        end: float,
    ) -> Process:
        sender = None  # most campaigns never reach a small site
        gap = (rng.random() if paced else rng.expovariate(1)) / rate
        while self._env.now + gap < end:
            yield self._env.timeout(gap)
            if rng.random() < group.activity(self._placed):
                sender = sender or make()
                call = self._dial(rng, group, sender, rng.getrandbits(32))
                if rng.random() < group.holds_open:
                    call.answered, call.talk_seconds, call.caller_hangs_up = True, _HELD_SECONDS, True
            gap = (rng.uniform(0.8, 1.2) if paced else rng.expovariate(1)) / rate

    def _dial(self, rng: Random, group: Group, sender: Sender, line: int) -> SimulatedCall:
        """Places the first call of a burst at once, and the rest and any second tries in their time."""
        step = 1 if sender.kind.spam else _LINE_STEP
        for n in range(self._burst(group)):
            place = partial(self._place, rng, group, sender, line + step * n)
            wait = rng.uniform(0, 60 * group.burst_minutes) if n else 0.0
            if n:
                self._after(wait, place)
            if happens(rng, group.redials):
                self._after(wait + 30 + _REDIAL_SECONDS * factor(rng, 1.0), place)
        return self._place(rng, group, sender, line)

    def _burst(self, group: Group) -> int:
        return min(group.burst_lines, self._scenario.lines)

    def _after(self, seconds: float, act: Callable[[], object]) -> None:
        then = self._clock.calls_by(self._clock(self._env.now) + seconds)

        def due(_: simpy.Event) -> None:
            act()

        self._env.timeout(max(then - self._env.now, 0.0)).callbacks.append(due)

    def _line_number(self, line: int) -> str:
        return self._plan.line_number(line % self._scenario.lines)

    def _place(self, rng: Random, group: Group, sender: Sender, line: int) -> SimulatedCall:
        scenario = self._scenario
        sender.calls += sender.kind.spam
        answered = rng.random() < sender.answered
        caller_hangs_up = rng.random() < group.caller_hangs_up
        call = SimulatedCall(
            index=self._placed,
            at=self._clock(self._env.now),
            sender=sender,
            nth=sender.calls,
            callee=self._line_number(line),
            look=sender.look,
            noise=rng.randbytes(34).hex(),
            signature_lost=rng.random() < scenario.signatures_lost,
            aptitude=rng.random(),
            ring_seconds=rng.uniform(2, 15) if answered else rng.uniform(15, 35),
            answered=answered,
            talk_seconds=round(sender.mean_talk * _talk_factor(rng, group, caller_hangs_up), 2),
            caller_hangs_up=caller_hangs_up,
            end_seen=rng.random() >= scenario.ends_unseen,
            outbound=tuple(self._outbound),
        )
        self._outbound.clear()
        self._placed += 1
        self._ready.append(call)
        return call


def _talk_factor(rng: Random, group: Group, caller_hangs_up: bool) -> float:
    """One call's talk time over its sender's mean."""
    if group.talk_shape == "exponential":
        return rng.expovariate(1)
    if group.talk_shape == "lognormal":
        return factor(rng, group.talk_spread)
    mean_heard = group.caller_hangs_up + (1 - group.caller_hangs_up) * sum(_CUT_SHORT) / 2
    return (rng.uniform(0.9, 1.1) if caller_hangs_up else rng.uniform(*_CUT_SHORT)) / mean_heard
