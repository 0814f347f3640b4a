"""Keyed hashes that stand for callers' numbers and names, so that a fleet can compare them unseen."""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b

from pydantic import SecretStr

Pseudonymise = Callable[[str], str]

_PSEUDONYM = re.compile(r"#[0-9a-f]{24}")


def is_pseudonym(text: str) -> bool:
    return _PSEUDONYM.fullmatch(text) is not None


def pseudonymiser(key: SecretStr | None) -> Pseudonymise:
    """Without a key, and for empty text, it changes nothing."""
    return str if key is None else hashing_with(secret_of(key))


def secret_of(key: SecretStr) -> bytes:
    """Enough to make pseudonyms, but not to sign a fleet's messages."""
    return blake2b(key.get_secret_value().encode()).digest()


def hashing_with(secret: bytes) -> Pseudonymise:
    @lru_cache(maxsize=8192)
    def pseudonymise(text: str) -> str:
        return text and "#" + blake2b(text.encode(errors="replace"), key=secret, digest_size=12).hexdigest()

    return pseudonymise
