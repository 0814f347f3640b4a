"""Keyed hashes that stand for callers' numbers and names, so that a fleet can compare them unseen."""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b

from pydantic import SecretStr

Veil = Callable[[str], str]

_VEILED = re.compile(r"#[0-9a-f]{24}")


def is_veiled(text: str) -> bool:
    return _VEILED.fullmatch(text) is not None


def make_veil(key: SecretStr | None) -> Veil:
    """Without a key, and for empty text, the veil changes nothing."""
    if key is None:
        return str
    secret = blake2b(key.get_secret_value().encode()).digest()

    @lru_cache(maxsize=8192)
    def veil(text: str) -> str:
        return text and "#" + blake2b(text.encode(errors="replace"), key=secret, digest_size=12).hexdigest()

    return veil
