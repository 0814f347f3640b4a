"""The call log as a bandit's trials, oldest first: the context, the action, its probability, the outcome."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

import orjson

from spitguard.bandit.actions import TESTS
from spitguard.bandit.policy import Action, Context, Outcome
from spitguard.store import layouts

_QUERY = """SELECT n, at, layout, context, coalesce(rule, 'forced') = 'forced', action, probability,
    shadow OR (probability ISNULL AND not_tested NOTNULL), verdict,
    answered, passed, talk_seconds, ended_by, unwanted, wanted
    FROM calls JOIN details USING (n) ORDER BY n"""


class Trial(NamedTuple):
    n: int
    at: float
    context: Context
    by_learner: bool
    action: Action
    probability: float
    """That the service would act so. Format 1 has none, but its learner left nothing to chance."""
    shadow: bool
    """The call was going to ring, whatever was decided."""
    verdict: str | None
    outcome: Outcome | None


def trials(db: Connection) -> Iterator[Trial]:
    known = layouts.stored(db)
    for n, at, layout, fields, by_learner, decided, chance, shadow, verdict, *end in db.execute(_QUERY):
        answered, passed, talk, ended_by, unwanted, wanted = end
        passed = None if passed is None else bool(passed)
        outcome = Outcome(passed, bool(answered), talk, ended_by, bool(unwanted), wanted=wanted)
        action, chance = (Action.ALLOW, 1.0) if shadow else (Action(decided), chance or 1.0)
        context = known[layout].read_context(orjson.loads(fields))
        ending = None if answered is None else outcome
        yield Trial(n, at, context, bool(by_learner), action, chance, bool(shadow), verdict, ending)


def tests_chosen(db: Connection) -> set[Action]:
    return {Action(name) for (name,) in db.execute("SELECT DISTINCT action FROM calls") if name in TESTS}
