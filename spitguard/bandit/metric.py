"""The Hamming distance between two calls."""

from spitguard.bandit.policy import Context


def mismatches(one: Context, other: Context) -> int:
    """The number of fields in which two calls differ. A value that is not known differs from all."""
    return sum(a is None or a != b for a, b in zip(one, other, strict=True))
