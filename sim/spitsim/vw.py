"""Vowpal Wabbit as a policy: a general-purpose contextual bandit, given all that our learner is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import NamedTuple

from spitguard.bandit.actions import DTMF_TESTS, TESTS
from spitguard.bandit.policy import Action, Choice, Context, Outcome, Policy
from spitguard.bandit.reward import Reward
from spitsim.crosses import Crosses, Pace
from spitsim.earned import earned

_TYPICAL_REWARD, _REWARD_SCALE = 70.0, 100.0
_NOT_SYNTAX = str.maketrans(" :|", "_;!")
_ARM_LINES = {Action.ALLOW: "|a allow"} | {test: f"|a test {test}" for test in TESTS}


class Tuning(NamedTuple):
    options: str
    """VW's own. The namespaces are `f`ields, `x` for crosses, `r`ates in the site's calls, and `t`imes."""
    talk_cap: float
    bonus: float = 0.0
    """Added to the reward for stopping spam, since nuisance charges nothing for testing it."""

    def __str__(self) -> str:
        bonus = f", {self.bonus:g} s more for stopping spam" if self.bonus else ""
        return f"{self.options}, talk capped at {self.talk_cap:g} s{bonus}"


GRID = [
    Tuning("--regcbopt --mellowness 0.01 -l 0.05 --ignore t --ignore_linear fxr", 90),
    Tuning("--regcbopt --mellowness 0.01 -l 0.02 --ignore t --ignore_linear fxr", 120),
    Tuning("--regcbopt --mellowness 0.01 -l 0.1 --ignore t --ignore r", 70),
    Tuning("--regcbopt --mellowness 0.001 -l 0.1", 120),
    Tuning("--regcbopt --mellowness 0.01 -l 0.03", 90, 20),
    Tuning("--regcbopt --mellowness 0.001 -l 0.03", 50, 20),
    Tuning("--squarecb --gamma_scale 100 -l 0.03", 60),
    Tuning("--squarecb --gamma_scale 1000 -l 0.05", 70, 35),
]


@dataclass(slots=True)
class _Draw(Choice):
    features: str = ""
    arms: Sequence[Action] = ()


class VowpalWabbit(Policy):
    def __init__(
        self,
        reward: Reward,
        seed: int,
        options: str = GRID[0].options,
        talk_cap: float = GRID[0].talk_cap,
        bonus: float = 0.0,
        crosses: bool = True,
    ) -> None:
        """Without `crosses` it has the bare fields, and is at its fastest."""
        from vowpalwabbit import Workspace

        reward = reward.model_copy(update={"stopped": reward.stopped + bonus})
        self._reward, self._cap, self._rng = reward, float(talk_cap), Random(seed)
        self._crosses = Crosses() if crosses else None
        best, worst = max(self._cap, reward.stopped), -max(map(reward.cost, TESTS))
        bounds = f"--cb_min_cost {_cost(best)} --cb_max_cost {_cost(worst)}" * ("--regcb" in options)
        pairs = "-q fa -q xa -q ra -q ta"
        try:
            self._workspace = Workspace(f"--cb_explore_adf {pairs} -b 20 --quiet {options} {bounds}")
        except RuntimeError as error:
            raise ValueError(f"Vowpal Wabbit refuses {options!r}: {error}") from None

    def decide(self, context: Context, now: float) -> Choice:
        return self.decide_among(context, now, DTMF_TESTS)

    def decide_among(self, context: Context, now: float, tests: Sequence[Action]) -> Choice:
        features, arms = self._features(context, now), (Action.ALLOW, *tests)
        chances = self._workspace.predict([features, *map(_ARM_LINES.__getitem__, arms)])
        [arm] = self._rng.choices(range(len(arms)), chances)
        return _Draw(arms[arm], features=features, arms=arms, probability=min(chances[arm], 1.0))

    def learn(
        self,
        context: Context,
        action: Action,
        outcome: Outcome,
        now: float,
        choice: Choice | None = None,
        weight: float = 1.0,
    ) -> None:
        reward = earned(self._reward, action, outcome, self._cap)
        if reward is None or not isinstance(choice, _Draw):
            return
        chance = choice.probability if action is choice.action else 1.0
        lines = [
            f"0:{_cost(reward):.4f}:{chance:.6g} {line}" if arm is action else line
            for arm, line in _ARM_LINES.items()
            if arm is action or arm in choice.arms
        ]
        self._workspace.learn([choice.features, *lines])

    def _features(self, context: Context, now: float) -> str:
        crosses, rates, times = [], [], []
        for place, seen in enumerate(self._crosses.see(context, now) if self._crosses else ()):
            if not seen:
                continue
            crosses.append(_feature(place, "/".join(map(str, seen.key))))
            rates.append(f"{place}n{_level(seen.earlier)}")
            if seen.earlier:
                rates.append(_pace(place, seen.in_calls, 1))
                times.append(_pace(place, seen.in_seconds, 60))
        fields = map(_feature, range(len(context)), context)
        return " ".join(["shared |f", *fields, "|x", *crosses, "|r", *rates, "|t", *times])


def _cost(reward: float) -> float:
    return (_TYPICAL_REWARD - reward) / _REWARD_SCALE


def _level(value: float) -> int:
    """0 for less than 1, and then one more for each factor of 4."""
    return (int(value).bit_length() + 1) // 2


def _pace(place: int, pace: Pace, unit: float) -> str:
    """The latest gap, and the rate crossed with the age: neither alone shows a burst."""
    return (
        f"{place}g{_level(pace.gap / unit)} {place}m{_level(pace.mean_gap / unit)}a{_level(pace.age / unit)}"
    )


@lru_cache(maxsize=65_536)
def _feature(place: int, value: str | None) -> str:
    return "" if value is None else f"{place}={value.translate(_NOT_SYNTAX)}"
