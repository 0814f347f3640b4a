"""Where a message goes."""

from enum import StrEnum


class Folder(StrEnum):
    RING = "ring"
    """Played to the line that was called."""
    INBOX = "inbox"
    """Kept, and notified. Whatever cannot be judged goes here."""
    SPAM = "spam"
    """Kept, and silent."""
