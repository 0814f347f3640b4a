"""The reward of a call, in seconds."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from spitguard.bandit.actions import TESTS, Action
from spitguard.bandit.policy import Outcome
from spitguard.strict import StrictModel

_COSTS: dict[str, Any] = {
    f"{action}_cost": (
        float,
        Field(test.cost, ge=0, description=f"The cost of the {test.title} test, in seconds."),
    )
    for action, test in TESTS.items()
}
if TYPE_CHECKING:
    _Costs = StrictModel
else:
    _Costs = create_model("_Costs", __base__=StrictModel, **_COSTS)


class Reward(_Costs):
    """Talk time, less the cost of any test. A failed test earns `stopped` in place of talk time."""

    stopped: float = Field(100.0, gt=0, description="What stopping a caller is worth, in seconds.")

    def cost(self, action: Action) -> float:
        return getattr(self, f"{action}_cost", 0.0)

    def of(self, action: Action, outcome: Outcome) -> float | None:
        """None when the call was answered and its end never seen."""
        if outcome.passed is False:
            return self.stopped - self.cost(action)
        if outcome.answered and outcome.talk_seconds is None:
            return None
        return (outcome.talk_seconds or 0.0) - self.cost(action)
