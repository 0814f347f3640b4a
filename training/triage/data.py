"""The messages to train on, and what a telephone line and a recogniser do to them."""

import csv
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from spitguard.screening.triage.words import words_of

NOTICE, PERSON, OTHER, SPAM = LABELS = range(4)
_FILES = {"notices": NOTICE, "people": PERSON, "other": OTHER, "spam": SPAM}
_TAKES_OF_A_SCRIPT = 12


class Message(NamedTuple):
    text: str
    label: int
    source: str
    kind: str
    """A kind of message, or a real script. It is held out whole."""


def written() -> list[Message]:
    messages = []
    for name, label in _FILES.items():
        kind = ""
        for line in (Path(__file__).parent / "corpus" / f"{name}.txt").read_text("utf-8").splitlines():
            if line.startswith("["):
                kind = f"{name}: {line.strip('[]')}"
            elif line and not line.startswith("#"):
                messages.append(Message(line, label, name, kind))
    return messages


def robocalls(path: Path) -> list[Message]:
    """A few takes of each script, lest the commonest outweigh all others."""
    scripts = defaultdict(set)
    for row in rows(path):
        scripts[row["script"]].add(row["transcript"])
    return [
        Message(text, SPAM, "robocalls", f"script {script}")
        for script, takes in scripts.items()
        for text in random.Random(0).sample(sorted(takes), min(len(takes), _TAKES_OF_A_SCRIPT))
    ]


def nonsense(words: list[str], count: int) -> list[Message]:
    """Common words in no order, the commonest most often, as a recogniser makes of noise."""
    rng, weights = random.Random(0), [1 / (rank + 50) for rank in range(len(words))]
    texts = [" ".join(rng.choices(words, weights, k=rng.randint(6, 25))) for _ in range(count)]
    return [Message(text, OTHER, "other", f"nonsense {place}") for place, text in enumerate(texts)]


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def garbled(text: str, noise: list[str], rng: random.Random) -> list[str]:
    """Its words, perhaps begun late and cut off, with one in ten lost or misheard as one of `noise`."""
    words = words_of(text)
    start = rng.randint(0, len(words) // 4) if rng.random() < 0.5 else 0
    end = len(words) - (rng.randint(0, len(words) // 3) if rng.random() < 0.5 else 0)
    heard = []
    for word in words[start:end]:
        if (luck := rng.random()) > 0.03:
            heard.append(word if luck > 0.1 else rng.choice(noise))
    return heard or words
