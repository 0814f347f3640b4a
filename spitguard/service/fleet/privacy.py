"""What becomes of a call's personal fields as they leave the node."""

from spitguard.screening.pseudonyms import Pseudonymise, is_pseudonym

_PERSONAL = frozenset({"number", "prefix", "name", "callee"})


class Privacy:
    """The store may hold a call's fields in clear, from before there was a key, or under an earlier key."""

    def __init__(self, pseudonymise: Pseudonymise, key_changed: float) -> None:
        self._pseudonymise, self._key_changed = pseudonymise, key_changed

    def field(self, name: str, value: str | None, began: float) -> str | None:
        """An earlier key's pseudonym is left out: the fleet cannot use it, and that key may be known."""
        if not value or name not in _PERSONAL:
            return value
        if not is_pseudonym(value):
            return self._pseudonymise(value)
        return value if began >= self._key_changed else None
