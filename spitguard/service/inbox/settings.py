"""The `[messages]` section."""

from pydantic import Field

from spitguard.service.part import PartSettings


class MessageSettings(PartSettings):
    """The part runs with recording off too, since old messages must still expire."""

    module = "spitguard.service.inbox.inbox"

    record: bool = Field(True, description="Keep what stopped callers say.")
    max_seconds: float = Field(120, ge=1, le=600, description="The longest message. What follows is cut off.")
    max_messages: int = Field(10_000, ge=1, description="How many are kept. Spam goes first.")
    max_megabytes: float = Field(1000, gt=0, description="The disk space that their audio may take.")
    retention_days: float = Field(
        30, gt=0, description="How long they are kept. When not set, no longer than the log's calls."
    )
    plays_per_hour: int = Field(
        6, ge=0, description="How often each line may be called to play a message. With 0, never."
    )
