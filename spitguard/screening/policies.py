"""The learners that the settings can name."""

from spitguard.bandit.cmabfas import Cmabfas
from spitguard.bandit.policy import Policy
from spitguard.bandit.reward import Reward
from spitguard.screening.fields import SCHEMA


def make_policy(name: str, reward: Reward, seed: int | None = None) -> Policy:
    return Cmabfas(SCHEMA, reward)
