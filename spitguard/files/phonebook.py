"""The values in an XML phone book, read so that no entity is expanded and no other file is opened."""

from collections.abc import Callable
from xml.parsers import expat

MAX_CHARACTERS = 50_000_000
MAX_DEPTH = 100


def read_values(text: str, wanted: Callable[[str], bool]) -> list[tuple[int, str]]:
    """The line and value of each attribute and element whose name is wanted. ValueError if it is not XML."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"larger than the limit of {MAX_CHARACTERS // 1_000_000} MB for XML")
    document = text.lstrip()
    blank_lines = text.count("\n", 0, len(text) - len(document))
    parser = expat.ParserCreate()
    found: list[tuple[int, str]] = []
    path: list[tuple[str, int, list[str]]] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(path) >= MAX_DEPTH:
            raise ValueError(f"its elements are nested deeper than the limit of {MAX_DEPTH}")
        line = parser.CurrentLineNumber + blank_lines
        found.extend((line, value) for key, value in attributes.items() if wanted(_local(key)))
        name = _local(name)
        if path and name in ("uri", "text") and path[-1][0] == "tel":  # xCard, RFC 6351
            name = "number"
        path.append((name, line, []))

    def end(_: str) -> None:
        name, line, parts = path.pop()
        if wanted(name):
            found.append((line, "".join(parts)))

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares XML entities, which a phone book has no need of")

    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda part: path[-1][2].append(part)
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        line = error.lineno + blank_lines
        raise ValueError(f"the XML is broken on line {line}: {expat.ErrorString(error.code)}") from None
    return found


def _local(name: str) -> str:
    return name.rpartition(":")[2]
