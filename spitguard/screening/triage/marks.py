"""People's labels on calls, by the caller and the script that they bear on."""

from typing import Any, NamedTuple

MAX_MARKS = 5000


class Mark(NamedTuple):
    at: float
    spam: bool
    caller: int | None
    script: int | None
    line: int | None
    """The line that was called, if that is known."""


class Marks:
    """One for each call, so that a mark can be changed or taken back. The oldest is forgotten first."""

    def __init__(self) -> None:
        self._marks: dict[str, Mark] = {}
        self._about: dict[int, dict[str, Mark]] = {}

    def put(self, decision_id: str, mark: Mark) -> None:
        self.remove(decision_id)
        self._marks[decision_id] = mark
        for subject in {mark.caller, mark.script}:
            if subject is not None:
                self._about.setdefault(subject, {})[decision_id] = mark
        if len(self._marks) > MAX_MARKS:
            self.remove(next(iter(self._marks)))

    def get(self, decision_id: str) -> Mark | None:
        return self._marks.get(decision_id)

    def remove(self, decision_id: str) -> None:
        if mark := self._marks.pop(decision_id, None):
            for subject in {mark.caller, mark.script}:
                if subject is not None:
                    del self._about[subject][decision_id]
                    if not self._about[subject]:
                        del self._about[subject]

    def about(self, subject: int | None) -> list[Mark]:
        """Those on a caller or a script, the latest last."""
        return list(self._about[subject].values()) if subject in self._about else []

    def forget(self, before: float) -> None:
        for name in [name for name, mark in self._marks.items() if mark.at < before]:
            self.remove(name)

    def dump(self) -> list[Any]:
        return [(name, *mark) for name, mark in list(self._marks.items())]

    def restore(self, state: list[Any]) -> None:
        self._marks, self._about = {}, {}
        for name, *mark in state:
            self.put(name, Mark(*mark))
