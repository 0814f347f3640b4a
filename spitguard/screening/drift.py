"""Noticing that the traffic has changed."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DriftEvent:
    at: float
    """When it was noticed."""
    began: float
    method: Literal["divergence", "agreement"]
    fields: tuple[str, ...]
    values: dict[str, list[str]]
    """For each field, the values most concerned."""
    summary: str
    """One sentence for an operator. It holds no caller's number or name."""
