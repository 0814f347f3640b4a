"""The reward of a call, in seconds."""

from pydantic import Field

from spitguard.bandit.policy import Action, Outcome
from spitguard.strict import StrictModel


class Reward(StrictModel):
    """Talk time, less the cost of any test. A failed test earns `stopped` in place of talk time."""

    stopped: float = Field(100.0, gt=0, description="What stopping a caller is worth, in seconds.")
    press_digit_cost: float = Field(20.0, ge=0, description="The cost of the one-key test, in seconds.")
    enter_code_cost: float = Field(35.0, ge=0, description="The cost of the code test, in seconds.")

    def cost(self, action: Action) -> float:
        if action is Action.PRESS_DIGIT:
            return self.press_digit_cost
        return self.enter_code_cost if action is Action.ENTER_CODE else 0.0

    def of(self, action: Action, outcome: Outcome) -> float | None:
        """None when the call was answered and its end never seen."""
        if outcome.passed is False:
            return self.stopped - self.cost(action)
        if outcome.answered and outcome.talk_seconds is None:
            return None
        return (outcome.talk_seconds or 0.0) - self.cost(action)
