"""Yes-or-no answers against the truth."""

from collections import Counter


class Confusion(Counter[tuple[bool, bool]]):
    """Counts of (truth, answer)."""

    def shares(self, *names: str) -> list[str]:
        right, wrong, missed = self[True, True], self[False, True], self[True, False]
        parts = {
            "accuracy": (right + self[False, False], self.total()),
            "false positives": (wrong, wrong + self[False, False]),
            "false negatives": (missed, missed + right),
            "precision": (right, right + wrong),
            "recall": (right, right + missed),
        }
        return [f"{part / whole:.1%}" if whole else "-" for part, whole in map(parts.__getitem__, names)]


def pooled(parts: "list[Confusion]") -> Confusion:
    return Confusion(sum(parts, Counter()))
