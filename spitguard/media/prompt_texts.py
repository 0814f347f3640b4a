"""What the prompts say in each language."""

import functools
import tomllib
from pathlib import Path

from spitguard.strict import StrictModel


class Language(StrictModel):
    voice: str
    digits: list[str]
    texts: dict[str, str]

    @property
    def script(self) -> dict[str, str]:
        """The words of every prompt, by its name."""
        return self.texts | {str(digit): f"{word}." for digit, word in enumerate(self.digits)}


@functools.cache
def languages() -> dict[str, Language]:
    """By ISO 639-1 code."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {code: Language(**table) for code, table in tables.items()}


def language_code(text: str) -> str:
    """`de` for "de", "DE", "de-AT" and "de_DE"."""
    code = text.strip().lower().replace("_", "-").partition("-")[0]
    if not (len(code) == 2 and code.isascii() and code.isalpha()):
        raise ValueError(f"expected a language's two-letter code, such as {', '.join(languages())}")
    return code
