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


TESTS = {
    Action.PRESS_DIGIT: Test("one-key", "press a digit", 20.0, 1),
    Action.ENTER_CODE: Test("code", "enter a code", 35.0, 4),
    Action.SAY_REASON: Test("spoken", "say who is calling and why", 45.0, 0),
}
"""The cheapest first. Each has a prompt of its name, and a setting NAME_cost."""

DTMF_TESTS = tuple(action for action, test in TESTS.items() if test.digits)
ARMS = (Action.ALLOW, *DTMF_TESTS)
"""What any policy may choose. Only a rule can reject."""
CHEAPEST_TEST = ARMS[1]
