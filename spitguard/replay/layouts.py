"""Which column of a table of call records holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from spitguard.files.table import Row, column_key
from spitguard.replay import words
from spitguard.replay.times import is_time
from spitguard.replay.words import HEADINGS, Way

HEAD_ROWS = 1000
"""How many rows are seen to tell a format. A FRITZ!Box's whole list is shorter."""
_HEADER_WITHIN = 30

DISPOSITION = re.compile(r"ANSWERED|NO ?ANSWER|BUSY|FAILED|CONGESTION|CANCEL\w*", re.IGNORECASE)
_KNOWN = {heading for headings in HEADINGS.values() for heading in headings}
_UNIT = re.compile(r"(?:(?<=duration)|(?<=time)|(?<=dauer))(?:in)?(?:s|secs?|seconds|sek|sekunden|hhmmss)$")
_HOURS_AND_MINUTES = r"\d+:\d\d(?::00)?"
_ASTERISK = "src dst dcontext {} channel dstchannel lastapp lastdata {} duration billsec disposition amaflags"
_ASTERISK_CELLS = {"billsec": r"\d.*", "disposition": DISPOSITION.pattern}
_FRITZ_CELLS = {"type": "[1-6]", "duration": _HOURS_AND_MINUTES}
_BY_POSITION = (
    (f"accountcode {_ASTERISK.format('clid', 'start answer end')} uniqueid", _ASTERISK_CELLS),  # cdr_csv
    (f"clid {_ASTERISK.format('', 'start answer end')} accountcode uniqueid", _ASTERISK_CELLS),  # cdr_custom
    (f"calldate clid {_ASTERISK.format('', '')} accountcode uniqueid", _ASTERISK_CELLS),  # FreePBX
    (  # FreeSWITCH
        "calleridname calleridnumber destinationnumber context startstamp answerstamp endstamp duration "
        "billsec hangupcause uuid",
        {"billsec": r"\d.*", "hangupcause": "[a-z_]+"},
    ),
    (  # 3CX's cdr.log
        "historyid callid duration timestart timeanswered timeend reasonterminated fromno tono",
        {"historyid": r"Call \d+", "tono": ".*"},
    ),
    ("type date name number extension ownnumber duration", _FRITZ_CELLS),
    ("type date name number area extension ownnumber duration", _FRITZ_CELLS),
)
"""Formats with no header, or one in any language: their columns, and the cells that they are known by."""

_FRITZ_TYPES: dict[str, Way] = {"1": "in", "2": "missed", "3": "missed", "4": "out", "5": "in", "6": "out"}
_ANDROID_TYPES: dict[str, Way] = {"1": "in", "2": "out", **dict.fromkeys("34567", "missed")}
_ANDROID_HEADINGS = {"presentation", "phoneaccountid", "subscriptionid", "geocodedlocation", "countryiso"}


@dataclass
class Layout:
    columns: dict[str, int]
    headings: list[str]
    first_line: int
    """Rows above this are a title or the header."""
    type_codes: dict[str, Way] = field(default_factory=dict)
    """What a digit in the direction column means, which differs from maker to maker."""
    hours_and_minutes: bool = False
    """Whether a length of 1:02 is an hour and two minutes."""

    @property
    def is_a_pbx(self) -> bool:
        """Whether the table holds a PBX's internal calls too."""
        return bool(
            self.columns.keys() & {"context", "ringing"}
            or {"callingpartynumber", "fromno"} & {*self.headings}
        )

    def heading(self, role: str) -> str:
        at = self.columns.get(role, len(self.headings))
        return self.headings[at] if at < len(self.headings) else ""


def find_layout(head: Sequence[Row], given: dict[str, str]) -> Layout | None:
    """By a header in the first rows, by a known format's shape, or by `given`: headings or numbers from 1.

    A role that is given as `none` has no column.
    """
    if unknown := given.keys() - HEADINGS.keys():
        raise ValueError(f"--columns: {min(unknown)!r} is not one of {', '.join(HEADINGS)}")
    unused = {role for role, text in given.items() if text.lower() == "none"}
    layout = _place_columns(head[:_HEADER_WITHIN], {k: v for k, v in given.items() if k not in unused})
    if layout:
        if "caller" not in layout.columns:
            _read_as_a_phone_s_log(layout, [cells for line, cells in head if line >= layout.first_line])
        layout.columns = {role: at for role, at in layout.columns.items() if role not in unused}
    return layout


def _place_columns(head: Sequence[Row], given: dict[str, str]) -> Layout | None:
    numbered = {role: int(text) - 1 for role, text in given.items() if text.isdigit() and int(text)}
    named = {role: column_key(text) for role, text in given.items() if role not in numbered}
    headed = None
    for at, (line, cells) in enumerate(head):
        headings = [column_key(cell[:100]) for cell in cells]
        if set(named.values()) <= set(headings):
            found = _by_heading(headings, [below for _, below in head[at + 1 :]])
            columns = found | numbered | {role: headings.index(key) for role, key in named.items()}
            if _suffices(columns) and (named or len(found) > 1) and not any(map(is_time, cells)):
                headed = Layout(columns, headings, line + 1)
                break
    if headed and (named or headed.columns.keys() & {"talk_seconds", "status"}):
        return headed
    if named:
        wanted = ", ".join(given[role] for role in named)
        raise ValueError(f"--columns: no row near the top has the headings {wanted}")
    for _, cells in head:
        if (
            _suffices(numbered)
            and len(cells) > numbered["start"]
            and re.search(r"\d", cells[numbered["start"]])
        ):
            return headed or Layout(numbered, [], _first_data_line(head, len(cells)))
        for text, patterns in _BY_POSITION:
            headings = text.split()
            columns = _by_heading(headings, [])
            if _fits(dict(zip(headings, cells, strict=False)), patterns) and is_time(cells[columns["start"]]):
                return Layout(columns | numbered, headings, _first_data_line(head, len(cells)))
    return headed


def _first_data_line(head: Sequence[Row], width: int) -> int:
    """A title has few cells, and a header no digits."""
    rows = (
        line
        for line, cells in head
        if 2 * sum(map(bool, cells)) >= min(width, 8) and re.search(r"\d", "".join(cells))
    )
    return next(rows, 0)


def _by_heading(headings: list[str], rows: list[list[str]]) -> dict[str, int]:
    columns = {}
    headings = [heading if heading in _KNOWN else _UNIT.sub("", heading) for heading in headings]
    for role, names in HEADINGS.items():
        if name := next((name for name in names if name in headings), None):
            columns[role] = headings.index(name)
    day = next((name for name in words.DAY_HEADINGS if name in headings), None)
    if day and "time" in columns and not any(map(is_time, _column(rows, columns["time"]))):
        columns["start"] = headings.index(day)
    else:
        columns.pop("time", None)
    if {"ringing", "talk_seconds"} <= columns.keys() and (
        headings[columns["talk_seconds"]] in words.CALL_DURATION_HEADINGS
    ):
        columns["total"] = columns.pop("talk_seconds")  # Yeastar's includes the ringing
    return columns


def _read_as_a_phone_s_log(layout: Layout, rows: list[list[str]]) -> None:
    """With one column of numbers, all depends on the direction, which may be a word or a maker's code."""
    columns, headings = layout.columns, layout.headings
    if "direction" not in columns:
        for at in range(len(headings)):
            ways = set(map(words.way_of, _column(rows, at)))
            if ways & {"in", "out"} and ways <= {"in", "out", "missed"}:
                columns["direction"] = at
        return
    lengths = _column(rows, columns.get("talk_seconds"))
    if (
        {*headings} & {*words.EXTENSION_HEADINGS, *words.OWN_NUMBER_HEADINGS}
        and _mostly(_column(rows, columns["direction"]), r"\d(\.0)?")
        and _mostly(lengths, _HOURS_AND_MINUTES)
    ):
        _read_as_a_fritz_box_s(layout, rows)
    elif {*headings} & _ANDROID_HEADINGS or _mostly(_column(rows, columns["start"]), r"\d{13}(\.0)?"):
        layout.type_codes = _ANDROID_TYPES


def _read_as_a_fritz_box_s(layout: Layout, rows: list[list[str]]) -> None:
    columns = layout.columns
    layout.hours_and_minutes, layout.type_codes = True, dict(_FRITZ_TYPES)
    kind, length = columns["direction"], columns["talk_seconds"]
    talked = {cells[kind] for cells in rows if len(cells) > max(kind, length) and cells[length].strip("0:")}
    if "3" in talked and "4" not in _column(rows, kind):
        layout.type_codes["3"] = "out"  # old firmware, which has no type for a rejected call
    alike = [at for at, heading in enumerate(layout.headings) if heading == layout.heading("other")]
    if len(alike) > 1:  # in English, the caller's number and our own are both "Telephone number"
        columns.setdefault("callee", alike[1])
    elif "telephonenumber" in layout.headings and layout.heading("other") == "number":
        columns.setdefault("callee", layout.headings.index("telephonenumber"))


def _column(rows: list[list[str]], at: int | None) -> list[str]:
    return [] if at is None else [cells[at] for cells in rows if at < len(cells) and cells[at]]


def _mostly(cells: list[str], pattern: str) -> bool:
    return 2 * sum(re.fullmatch(pattern, cell) is not None for cell in cells) > len(cells)


def _suffices(columns: dict[str, int]) -> bool:
    return "start" in columns and bool(columns.keys() & {"caller", "other"})


def _fits(row: dict[str, str], patterns: dict[str, str]) -> bool:
    return all(
        heading in row and re.fullmatch(pattern, row[heading], re.IGNORECASE)
        for heading, pattern in patterns.items()
    )
