"""Keeps callers' text from acting in chat services and mail readers, which find markup even in plain text."""

import re

from spitguard.text import printable

_ACTIVE = re.compile(
    r"""(?<!\w)@(?=[\w&])  # a mention
    | @(?=everyone|here)  # Discord's, even within a word
    | <(?=[!@\#]|\w+:)  # Slack's mentions and links
    | \](?=[(\[:])  # a Markdown link or image
    | =(?=\?)  # an encoded word, in a mail's header""",
    re.VERBOSE,
)


def inert(line: str) -> str:
    """It reads the same, as a zero-width space is what breaks the markup."""
    return _ACTIVE.sub("\\g<0>\u200b", printable(line))
