"""What can be done with a call. The table of tests is the one place that lists them."""

from enum import StrEnum
from typing import NamedTuple


class Action(StrEnum):
    ALLOW = "allow"
    PRESS_DIGIT = "press_digit"
    ENTER_CODE = "enter_code"
    SAY_REASON = "say_reason"
    REJECT = "reject"


class Test(NamedTuple):
    title: str
    """As in "the cost of the one-key test"."""
    asks: str
    """As in "asked to press a digit"."""
    cost: float
    """The default, in seconds."""
    digits: int
    """How many are spoken, for the caller to repeat. 0 for a test that only our own SIP calls can run."""
    lets_through: tuple[float, float, float]
    """The chance that it does so for a robot, a robot that can press keys, and a live agent."""


TESTS = {
    Action.PRESS_DIGIT: Test("one-key", "press a digit", 20.0, 1, (0.02, 0.9, 0.9)),
    Action.ENTER_CODE: Test("code", "enter a code", 35.0, 4, (0.002, 0.02, 0.87)),
    Action.SAY_REASON: Test("spoken", "say who is calling and why", 45.0, 0, (0.002, 0.02, 0.17)),
}
"""The cheapest first. Each has a prompt of its name, and a setting NAME_cost."""

DTMF_TESTS = tuple(action for action, test in TESTS.items() if test.digits)
ARMS = (Action.ALLOW, *DTMF_TESTS)
"""What any policy may choose. Only a rule can reject."""
CHEAPEST_TEST = ARMS[1]
