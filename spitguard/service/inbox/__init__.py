"""Keeping the messages that callers leave, filing them, and playing the wanted ones."""
