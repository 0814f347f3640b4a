"""Keeping other people's text harmless."""


def printable(text: str) -> str:
    """`text` with U+FFFD for controls, direction overrides and undecodable bytes, and plain spaces."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)
