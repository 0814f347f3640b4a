"""Which column of a table of call records holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from spitguard.files.table import Row, column_key
from spitguard.replay.times import is_time

NAMES = {
    "start": "start calldate startstamp datetimeorigination starttime startedat started startdate callstart "
    "calltime datetime timestamp when date time",
    "time": "time starttime calltime",
    "caller": "caller src calleridnumber callingpartynumber callernumber callingnumber from fromnumber "
    "source ani cli callerid calling anumber clid",
    "other": "number phonenumber phone other remotenumber",
    "callee": "callee did dst destinationnumber finalcalledpartynumber callednumber calleenumber to tonumber "
    "destination dnis called dialednumber diallednumber bnumber line user",
    "dialled": "dst",
    "name": "name calleridname callername cnam clid",
    "talk_seconds": "talkseconds billsec talktime talkduration billableseconds billedseconds duration "
    "durationseconds durationsec durations callduration seconds length",
    "answer": "answer answerstamp datetimeconnect answertime answeredat",
    "status": "disposition answered status callstatus result",
    "direction": "direction calldirection calltype type",
    "context": "dcontext context",
    "id": "linkedid uniqueid uuid globalcallidcallid callid",
}
"""Each role, with the headings that stand for it, the best first."""

_ASTERISK = "src dst dcontext {} channel dstchannel lastapp lastdata {} duration billsec disposition amaflags"
_UNHEADED = {
    "Asterisk cdr_csv": f"accountcode {_ASTERISK.format('clid', 'start answer end')} uniqueid",
    "Asterisk cdr_custom": f"clid {_ASTERISK.format('', 'start answer end')} accountcode uniqueid",
    "FreePBX": f"calldate clid {_ASTERISK.format('', '')} accountcode uniqueid",
    "FreeSWITCH": "calleridname calleridnumber destinationnumber context startstamp answerstamp endstamp "
    "duration billsec hangupcause uuid",
}
DISPOSITION = re.compile(r"ANSWERED|NO ?ANSWER|BUSY|FAILED|CONGESTION|CANCEL\w*", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    headings: list[str]
    first_line: int
    """Rows above this are a title or the header."""

    @property
    def is_a_pbx(self) -> bool:
        """Whether the table holds a PBX's internal calls too."""
        return "context" in self.columns or "callingpartynumber" in self.headings


def find_layout(head: Sequence[Row], given: dict[str, str]) -> Layout | None:
    """By a header in the first rows, by a known format's shape, or by `given`: headings or numbers from 1."""
    if unknown := given.keys() - NAMES.keys():
        raise ValueError(f"--columns: {min(unknown)!r} is not one of {', '.join(NAMES)}")
    numbered = {role: int(text) - 1 for role, text in given.items() if text.isdigit() and int(text)}
    named = {role: column_key(text) for role, text in given.items() if role not in numbered}
    for line, cells in head:
        headings = [column_key(cell[:100]) for cell in cells]
        if set(named.values()) <= set(headings):
            found = _by_heading(headings)
            columns = found | numbered | {role: headings.index(key) for role, key in named.items()}
            if _suffices(columns) and (named or len(found) > 1) and not any(map(is_time, cells)):
                return Layout(columns, headings, line + 1)
    if named:
        raise ValueError(
            f"--columns: no row near the top has the headings {', '.join(given[role] for role in named)}"
        )
    for _, cells in head:
        if (
            _suffices(numbered)
            and len(cells) > numbered["start"]
            and re.search(r"\d", cells[numbered["start"]])
        ):
            return Layout(numbered, [], _first_data_line(head, len(cells)))
        for text in _UNHEADED.values():
            headings = text.split()
            if _fits(columns := _by_heading(headings), headings, cells):
                return Layout(columns | numbered, headings, _first_data_line(head, len(cells)))
    return None


def _first_data_line(head: Sequence[Row], width: int) -> int:
    """A title has few cells, and a header no digits."""
    rows = (
        line
        for line, cells in head
        if 2 * sum(map(bool, cells)) >= min(width, 8) and re.search(r"\d", "".join(cells))
    )
    return next(rows, 0)


def _by_heading(headings: list[str]) -> dict[str, int]:
    columns = {}
    for role, names in NAMES.items():
        if name := next((name for name in names.split() if name in headings), None):
            columns[role] = headings.index(name)
    if day := next(
        (name for name in ("date", "calldate", "startdate") if name in headings and "time" in columns), None
    ):
        columns["start"] = headings.index(day)
    else:
        columns.pop("time", None)
    return columns


def _suffices(columns: dict[str, int]) -> bool:
    return "start" in columns and bool(columns.keys() & {"caller", "other"})


def _fits(columns: dict[str, int], headings: list[str], cells: list[str]) -> bool:
    last = columns.get("status") or headings.index("hangupcause")
    if len(cells) <= last or not (
        is_time(cells[columns["start"]]) and cells[columns["talk_seconds"]][:1].isdigit()
    ):
        return False
    return bool(
        DISPOSITION.fullmatch(cells[last])
        if "status" in columns
        else re.fullmatch(r"[A-Za-z_]+", cells[last])
    )
