"""Callers for SIPp to play."""

from random import Random

Caller = tuple[str, str, int]


def mixed_callers(count: int, talk_ms: int, robots: float = 0.0, seed: int = 7) -> list[Caller]:
    """People from 5,000 numbers, and a share of robots that hang up after a tenth of the time."""
    rng = Random(seed)
    return [
        (f"+1415{rng.randrange(2_000_000, 9_999_999)}", f"Dialer {n // 20_000}", talk_ms // 10)
        if rng.random() < robots
        else (f"+1312{2_000_000 + 1571 * (who := rng.randrange(5000))}", f"Phone {who % 20}", talk_ms)
        for n in range(count)
    ]
