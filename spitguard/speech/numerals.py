"""Reads digits from the words of an answer."""

import re
import unicodedata
from itertools import groupby

DIGIT_WORDS = {
    "en": "zero one two three four five six seven eight nine",
    "de": "null eins zwei drei vier fünf sechs sieben acht neun",
    "fr": "zéro un deux trois quatre cinq six sept huit neuf",
    "es": "cero uno dos tres cuatro cinco seis siete ocho nueve",
    "it": "zero uno due tre quattro cinque sei sette otto nove",
}
_ALSO = {
    "en": "oh=0 o=0 won=1 to=2 too=2 tree=3 free=3 for=4 fore=4 ate=8",
    "de": "ein=1 zwo=2 sex=6",
    "fr": "une=1 de=2 sis=6 cette=7 set=7",
    "es": "zero=0 una=1",
    "it": "",
}
"""Other names of digits, and words that sound the same."""
_FILLERS = "uh um uhm er erm ah ahm eh ehm em euh hm hmm mm ok okay"
_REMARKS = "hi hello yes no what hallo ja was allo oui non quoi hola si que pronto ciao"
"""What people say in place of an answer. Not "hey" or "bye", which may be "eight" and "five"."""


def _words(text: str) -> list[str]:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.lower()))
    return [word for word in re.findall(r"[0-9]|[^\W0-9_]+", plain) if word not in _FILLERS.split()]


def read_digits(text: str, count: int, language: str) -> str | None:
    """None unless `text` is `count` digits and nothing else, hesitation and repetition aside."""
    names = {word: str(digit) for digit, word in enumerate(_words(DIGIT_WORDS[language]))}
    names |= dict(pair.split("=") for pair in _ALSO[language].split()) | {n: n for n in "0123456789"}
    words = _words(text)
    if len(words) == count + 1 and words[0] == "oh":
        del words[0]
    if not words or not all(word in names for word in words):
        return None
    digits = "".join(names[word] for word in words)
    if len(digits) == count + 1:  # Whisper miscounts a run of one digit
        run = max(("".join(same) for _, same in groupby(digits)), key=len)
        digits = digits.replace(run, run[1:] or run, 1)
    elif digits == digits[:count] * 2:
        digits = digits[:count]
    return digits if len(digits) == count else None


def may_be_misheard_digits(text: str, count: int) -> bool:
    """As "Kevin" may be "seven". More words than digits are a phrase."""
    words = [word for word in _words(text) if word != "oh"]
    return len(words) <= count + count // 4 and not (words and set(words) <= set(_REMARKS.split()))
