"""What a replay found, as a table of decisions and as an HTML page."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, TextIO

from spitguard.files.report import Note, Plot, Section, Stats, Table, render_report
from spitguard.files.table import write_table
from spitguard.replay.past import PastCall
from spitguard.replay.run import CAVEAT, Findings
from spitguard.replay.timeline import Timeline
from spitguard.screening.decision import Decision
from spitguard.screening.fields import LABELS
from spitguard.screening.groups import Campaign

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS = 25
_COLUMNS = (
    "time",
    "call_id",
    "caller",
    "name",
    "callee",
    "answered",
    "talk_seconds",
    "action",
    "campaign",
    "reason",
)


def write_decisions(stream: TextIO, decided: Iterable[tuple[PastCall, Decision]]) -> None:
    rows = (
        (
            _when(d.at),
            d.call_id,
            d.caller,
            d.name,
            d.callee,
            bool(call.answered),
            _talk(call),
            d.action,
            d.campaign,
            d.reason,
        )
        for call, d in decided
    )
    write_table(stream, _COLUMNS, rows)


def as_html(names: list[str], timeline: Timeline, findings: Findings, campaigns: list[Campaign]) -> str:
    account = timeline.account
    figures = [
        (f"{findings.screened:,}", "calls screened"),
        (f"{findings.would_test:,}", "would have been tested"),
        (f"{findings.would_test / max(findings.screened, 1):.1%}", "of those screened"),
        (f"{findings.outgoing:,}", "outgoing or internal"),
        (f"{account.skipped:,}", "skipped"),
    ]
    over_time = [Plot(partial(_over_time, findings), "Calls over time.")] if findings.screened else []
    nobody = "No call would have been tested."
    examples = [
        (_when(d.at), d.caller or "withheld", d.name or "", d.reason) for d in findings.examples[::-1][:_ROWS]
    ]
    groups = [
        (
            f"{one.calls:,}",
            f"{one.short_share:.0%}",
            f"{one.callers_per_call:.2f}",
            _when(one.last_seen),
            _signature(one),
        )
        for one in sorted(campaigns, key=lambda one: -one.calls)[:_ROWS]
    ]
    regulars = [
        (
            one.number,
            one.name or "",
            one.calls,
            one.days,
            one.lines,
            f"{one.mean_talk:.0f} s",
            findings.tested_numbers[one.number],
        )
        for one in timeline.regulars(_ROWS)
    ]
    sections = [
        Section("Summary", [Stats(figures), *map(Note, [*account.notes, CAVEAT]), *over_time]),
        Section(
            "What would have been tested, and why",
            [
                Table(("ground", "calls"), findings.grounds.most_common(_ROWS), empty=nobody),
                *[Table(("time", "caller", "name", "reason"), examples, "The latest")] * bool(examples),
            ],
        ),
        Section(
            "The most suspicious groups",
            [
                Table(
                    ("calls", "short", "callers a call", "last seen", "what they share"),
                    groups,
                    empty="None stood out.",
                )
            ],
        ),
        Section(
            "Steady numbers that may belong on the allow list",
            [
                "They call the same few lines on many days, and are talked to. "
                "`spitguard allow NUMBER` lists one.",
                Table(("number", "name", "calls", "days", "lines", "mean talk", "would test"), regulars),
            ],
        ),
    ]
    if account.problems:
        sections.append(
            Section("Skipped", [Table(("where and why",), [(line,) for line in account.problems])])
        )
    return render_report("What spitguard would have done", ", ".join(names), sections)


def _talk(call: PastCall) -> float | None:
    return call.talk_seconds and round(call.talk_seconds, 3)


def _signature(campaign: Campaign) -> str:
    return "; ".join(f"{LABELS[name]}: {value}" for name, value in campaign.signature.items())


def _when(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _over_time(findings: Findings, axes: "Axes") -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    span = max(findings.by_hour) - min(findings.by_hour)
    hours, unit = (1, "hour") if span < 96 else (24, "day") if span < 24 * 200 else (168, "week")
    for label, by_hour in (
        ("screened", findings.by_hour),
        ("would have been tested", findings.tested_by_hour),
    ):
        counts: Counter[int] = Counter()
        for hour, calls in by_hour.items():
            counts[hour // hours] += calls
        axes.bar(
            [(period + 0.5) * hours / 24 for period in counts],
            list(counts.values()),
            0.85 * hours / 24,
            label=label,
        )
    axes.xaxis.set_major_locator(locator := AutoDateLocator())  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.set(ylabel=f"calls in each {unit}")
