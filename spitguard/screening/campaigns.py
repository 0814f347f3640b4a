"""Groups of calls that belong together, and which of them are spam."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Campaign:
    id: str
    signature: dict[str, str]
    """The field values that its calls share."""
    calls: int
    first_seen: float
    last_seen: float
    callers_per_call: float
    """Distinct callers for each call: near 1 when numbers are rarely used twice."""
    lines: int
    """About how many of our lines it has called."""
    gap_entropy: float
    """Corrected conditional entropy of the gaps between its calls, in bits: low when a machine keeps time."""
    similarity: float
    """The share of fields in which its calls match the typical one."""
    short_share: float
    """The share of its answered calls that were short."""
    failed_share: float
    """The share of its tested calls that failed."""
    tested: int
    suspicion: float


class Campaigns:
    def spam(self) -> list[Campaign]:
        return []
