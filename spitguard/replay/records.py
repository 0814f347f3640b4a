"""Calls from tables of call records."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Literal

from spitguard.files.table import Row, column_key, phone_text
from spitguard.replay.layouts import DISPOSITION, NAMES, Layout, find_layout
from spitguard.replay.past import Account, PastCall
from spitguard.replay.times import Order, find_order, has_fractions, needs_order, read_seconds, read_time
from spitguard.screening import numbers

_HEAD_ROWS = 30
_NO_VALUE = re.compile(r"n/a|nan|null|none|\\N|#\D.*[!?A]", re.IGNORECASE)
_CLID = re.compile(r"(.*?)\s*<([^<>]*)>\W*")
_SQL_TYPE = re.compile(r"INTEGER|VARCHAR|UNIQUEIDENTIFIER", re.IGNORECASE)
_ANSWERED = re.compile(r"answered|yes|y|true|1|completed?|connected|accepted", re.IGNORECASE)
_UNANSWERED = re.compile(
    r"no.*|un.*|n|false|0|busy|failed|congestion|cancel.*|missed|rejected", re.IGNORECASE
)
_INSIDE = re.compile(r"(?:from.)?internal|outbound|outgoing|outrt", re.IGNORECASE)
_OUTSIDE = re.compile(r".*(?:trunk|pstn|public|external|incoming|inbound|did)", re.IGNORECASE)
_EXPECTED = (
    "expected a pcap or pcapng capture, call records from Asterisk, FreePBX, FreeSWITCH or CUCM, or a CSV "
    "file whose header names the columns, such as start,caller,callee,talk_seconds; --columns can name them"
)


@dataclass(frozen=True)
class Hints:
    region: str = "US"
    columns: dict[str, str] = field(default_factory=dict)
    order: Order | None = None


def recorded_calls(
    rows: Iterator[Row], rows_again: Callable[[], Iterator[Row]], name: str, hints: Hints, account: Account
) -> Iterator[PastCall]:
    """`rows_again` is called only if the whole table must be seen to tell days from months."""
    line = 0
    try:
        head = list(islice(rows, _HEAD_ROWS))
        if (layout := find_layout(head, hints.columns)) is None:
            raise ValueError(_EXPECTED if head else f"the file is empty; {_EXPECTED}")
        if not layout.columns.keys() & {"talk_seconds", "status", "answer"}:
            raise ValueError("no column gives talk time; name it, as in --columns talk_seconds=HEADING")
        reader = _Reader(layout, hints, head)
        for line, cells in chain(head, rows):
            if line < layout.first_line:
                continue
            if reader.order is None and needs_order(reader.start_text(cells)):
                starts = (reader.start_text(cells) for _, cells in rows_again())
                reader.order, guessed = find_order(starts, "mdy" if hints.region == "US" else "dmy")
                if guessed:
                    account.notes.append(
                        f"{name}: its one date was read as {reader.order}; --dates changes that."
                    )
            try:
                yield reader.call(cells)
            except ValueError as error:
                if not (_SQL_TYPE.match(cells[0]) or list(map(column_key, cells)) == layout.headings):
                    account.skip(f"{name} line {line}", error)
    except (EOFError, zlib.error):
        account.skip(f"{name} line {line + 1}", "the file is cut off here")
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


class _Reader:
    def __init__(self, layout: Layout, hints: Hints, head: list[Row]) -> None:
        self.order, self._region, self._layout = hints.order, hints.region, layout
        self._columns = columns = layout.columns
        self._places = [columns.get(role, -1) for role in NAMES]
        needed = ("start", "caller", "other", "talk_seconds", "status")
        self._width = 1 + max(columns.get(role, 0) for role in needed if layout.is_a_pbx or role != "status")
        self._widest = 1 + max(columns.values())
        self._clid = layout.headings.index("clid") if {"clid", "disposition"} <= {*layout.headings} else None
        talk = columns.get("talk_seconds", 0)
        self._fractions = has_fractions([cells[talk] for _, cells in head if talk < len(cells)])
        self._moment = -1.0
        self._alike: Counter[str] = Counter()

    def start_text(self, cells: list[str]) -> str:
        parts = [
            cells[at]
            for role in ("start", "time")
            if (at := self._columns.get(role, len(cells))) < len(cells)
        ]
        return " ".join(parts)

    def call(self, cells: list[str]) -> PastCall:
        if len(cells) < self._width:
            raise ValueError(f"it has {len(cells)} cells, and needs {self._width}")
        if self._clid is not None and not DISPOSITION.fullmatch(cells[self._columns["status"]]):
            cells = self._mended(cells, self._clid)
        cells = cells + [""] * (1 + max(self._widest - len(cells), 0))
        day, hour, caller, other, callee, dialled, name, talk, answer, status, way, context, call_id = (
            cells[place] for place in self._places
        )
        start = read_time(f"{day} {hour}" if hour else day, self.order)
        seconds = read_seconds(talk, self._fractions)
        if way[:3].lower() == "out" and "caller" not in self._columns:
            caller, callee = callee, other
        elif "caller" not in self._columns:
            caller = other
        if clid := "<" in name and _CLID.fullmatch(name):
            name = clid[1].strip('" ')
        if clid := "<" in caller and _CLID.fullmatch(caller):
            name, caller = name or clid[1].strip('" '), clid[2]
        number = None if _NO_VALUE.fullmatch(caller) else numbers.normalise(phone_text(caller), self._region)
        line = phone_text(callee or dialled)
        line = numbers.normalise(line, self._region) or line
        answered = self._answered(seconds, answer, status, way)
        timed = answered and bool(talk)
        identity = f"{start} {number} {call_id}" if call_id else self._nth(start, f"{start} {number} {line}")
        direction = self._direction(number, line, way, context)
        end = start + seconds * timed
        return PastCall(
            identity, start, end, direction, answered, seconds if timed else None, number, line or None, name
        )

    def _mended(self, cells: list[str], clid: int) -> list[str]:
        """A name with a comma and unescaped quotes spills over into more cells."""
        status = self._columns["status"]
        for extra, cell in enumerate(cells[status + 1 : status + 4], 1):
            if DISPOSITION.fullmatch(cell):
                return [*cells[:clid], ", ".join(cells[clid : clid + extra + 1]), *cells[clid + extra + 1 :]]
        return cells

    def _answered(self, seconds: float, answer: str, status: str, way: str) -> bool:
        if _ANSWERED.fullmatch(status):
            return True
        if _UNANSWERED.fullmatch(status) or way.lower() == "missed":
            return False
        return seconds > 0 or answer[:10] not in ("", "0", "0000-00-00", "NULL", "\\N")

    def _direction(
        self, caller: str | None, callee: str, way: str, context: str
    ) -> Literal["in", "out", "internal"]:
        way = way.lower()
        if way.startswith(("out", "internal", "local")):
            return "out" if way.startswith("out") else "internal"
        if way.startswith(("in", "missed")) or (
            context and _OUTSIDE.match(context) and not _INSIDE.match(context)
        ):
            return "in"
        extension = numbers.is_extension(caller)
        if not (extension or _INSIDE.match(context)):
            return "in"
        is_pbx = self._layout.is_a_pbx
        outside = len(callee) >= numbers.SHORTEST_NUMBER and callee.lstrip("+").isdigit()
        if outside or (is_pbx and numbers.is_emergency(callee, self._region)):
            return "out"
        return "internal" if extension and is_pbx else "in"

    def _nth(self, start: float, text: str) -> str:
        """Rows that are alike, and have no id to say that they are one call, are several."""
        if start != self._moment:
            self._moment = start
            self._alike.clear()
        self._alike[text] += 1
        return f"{text} {self._alike[text]}"
