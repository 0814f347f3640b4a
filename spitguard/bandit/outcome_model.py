"""How wanted and unwanted calls go at this site, learned from the calls themselves."""

import math
from collections.abc import Sequence
from typing import Any

from spitguard.bandit.policy import Action, Outcome

BINS = 32
_SHORTEST = 1 / 16
_SECONDS = [_SHORTEST * 2 ** (place / 2) for place in range(BINS)]
"""Talk times are kept in half-octaves."""

_BREVITY = 4
"""Until spam has been seen, the chance that its talk time is above the site's quantile u is (1 - u)^5."""
_TALK_PRIOR, _SHARE_PRIOR, _PEOPLE_PRIOR = 100.0, 40.0, 20.0
_LEAST_RATIO, _MOST_RATIO = 1 / 8, 8.0
"""No one talk time says more than this, however long a line is held open."""
_HUNG_UP_ON = 2.0
_HEARD_TO_ITS_END = 0.8
_MEMORY = 20_000


class OutcomeModel:
    """Counts for wanted calls and for spam, and the likelihood ratios that follow from them."""

    def __init__(self, stopped: float, tests: Sequence[Action]) -> None:
        """Whether spam passes the first of `tests` is for the balls to learn."""
        self._stopped = stopped
        broad = [math.exp(-0.5 * (math.log2(2 * seconds / stopped) / 1.9) ** 2) for seconds in _SECONDS]
        # Each pair is [wanted, spam]. Answers are [no, yes], ends [callee, caller], tests [failed, passed].
        self._talk = [[_PEOPLE_PRIOR * part / sum(broad) + 0.02 for part in broad], [0.0] * BINS]
        self._answers = [[3.0, 7.0], [0.0, 0.0]]
        self._ends = [[10.0, 10.0], [0.0, 0.0]]
        self._people = {test: [1.6, 18.4] for test in tests} | {tests[0]: [1.0, 19.0]}
        self._spam = {test: [97.0, 3.0] for test in tests[1:]}
        self._noted = self._due = 0
        self._refresh()

    def weigh(self, outcome: Outcome) -> tuple[float, float, int]:
        """For a call that rang: how much likelier that is of spam, and of a robocall, than of a person.

        The third value is its talk time's bin, or -1.
        """
        spam, talk = self._answer_ratios[outcome.answered], outcome.talk_seconds
        if talk is None or not outcome.answered:
            return spam, 1.0, -1
        place = min(int(2 * math.log2(talk / _SHORTEST) + 0.5), BINS - 1) if talk > _SHORTEST else 0
        short = self._talk_ratios[place]
        if outcome.ended_by is None:
            return spam * short, short, place
        by_caller = outcome.ended_by == "caller"
        return spam * short * self._end_ratios[by_caller], short * self._robocall_ratios[by_caller], place

    def note(self, outcome: Outcome, test: Action | None, place: int, wanted: float, spam: float) -> None:
        """Count a call so far as it is thought wanted, and spam."""
        if test:
            passed = bool(outcome.passed)
            self._people[test][passed] += wanted**4
            if test in self._spam:
                self._spam[test][passed] += spam
        if outcome.passed is not False:
            side, weight = (1, spam) if spam else (0, wanted)
            self._answers[side][outcome.answered] += weight
            if place >= 0:
                self._talk[side][place] += weight
                if outcome.ended_by:
                    self._ends[side][outcome.ended_by == "caller"] += weight
        self._noted += 1
        if self._noted >= self._due:
            self._refresh()

    def dump(self) -> dict[str, Any]:
        counts = {name: list(one) for name, one in self._counts().items()}
        return {"counts": counts, "noted": self._noted}

    def restore(self, state: dict[str, Any]) -> None:
        for name, ours in self._counts().items():
            ours[:] = state["counts"].get(name, ours)
        self._noted = state["noted"]
        self._refresh()

    def _counts(self) -> dict[str, list[float]]:
        counts = {f"{test} of people": each for test, each in self._people.items()}
        counts |= {f"{test} of spam": each for test, each in self._spam.items()}
        for what, (wanted, spam) in {
            "talk": self._talk,
            "answers": self._answers,
            "ends": self._ends,
        }.items():
            counts |= {f"{what} of wanted": wanted, f"{what} of spam": spam}
        return counts

    def _refresh(self) -> None:
        self._due = self._noted + min(1 + self._noted // 16, 256)
        for counts in self._counts().values():
            if sum(counts) > _MEMORY:
                counts[:] = [count / 2 + 0.01 for count in counts]
        people = _shares(self._talk[0])
        below, expected = 0.0, []
        for share in people:
            expected.append(share * ((1 - below - share / 2) ** _BREVITY + 0.003))
            below += share
        spam = _blend(expected, _TALK_PRIOR, self._talk[1])
        ratios = [a / b for a, b in zip(_smooth(spam), _smooth(people), strict=True)]
        self._talk_ratios = [min(max(ratio, _LEAST_RATIO), _MOST_RATIO) for ratio in ratios]
        self.shortest_usual = next((place for place in range(BINS) if sum(people[: place + 1]) > 0.3), 0)
        """Talk times in the bins below this one count as short."""

        answers, ends = _shares(self._answers[0]), _shares(self._ends[0])
        self._answer_ratios = _ratios(_blend(answers, _SHARE_PRIOR, self._answers[1]), answers)
        spam_ends = _blend([ends[0] * _HUNG_UP_ON, ends[1]], _SHARE_PRIOR, self._ends[1])
        self._end_ratios = _ratios(spam_ends, ends)
        self._robocall_ratios = _ratios([1 - _HEARD_TO_ITS_END, _HEARD_TO_ITS_END], ends)

        self.people_talk = answers[1] * self._mean(people)
        self.spam_talk = min(answers[1] * self._answer_ratios[1] * self._mean(spam), self._stopped / 2)
        self.people_fail = {test: _shares(counts)[0] for test, counts in self._people.items()}
        self.spam_passes = {test: min(_shares(counts)[1], 0.5) for test, counts in self._spam.items()}

    def _mean(self, shares: list[float]) -> float:
        return sum(share * min(time, 4 * self._stopped) for share, time in zip(shares, _SECONDS, strict=True))


def _shares(counts: Sequence[float]) -> list[float]:
    total = sum(counts)
    return [count / total for count in counts]


def _blend(expected: Sequence[float], weight: float, counts: Sequence[float]) -> list[float]:
    return _shares([weight * share + count for share, count in zip(_shares(expected), counts, strict=True)])


def _ratios(these: Sequence[float], those: Sequence[float]) -> list[float]:
    return [min(max(a / b, _LEAST_RATIO), _MOST_RATIO) for a, b in zip(these, those, strict=True)]


def _smooth(shares: list[float]) -> list[float]:
    padded = [shares[0], *shares, shares[-1]]
    return [a + 2 * b + c for a, b, c in zip(padded, shares, padded[2:], strict=False)]
