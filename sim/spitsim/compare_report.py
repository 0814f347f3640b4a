"""A comparison as tables, as JSON and as an HTML page."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from spitguard.files.report import Note, Plot, Section, Stats, Table, render_report
from spitsim.compare import Comparison, Estimate
from spitsim.tally import HEADINGS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def tables(comparison: Comparison) -> list[Table]:
    made = []
    for scenario in comparison.scenarios:
        cells = [(policy, comparison.cells[scenario.name, policy]) for policy in comparison.policies]
        rows = [[policy, *(_show(cell.estimate(key), key) for key in HEADINGS)] for policy, cell in cells]
        made.append(Table(["policy", *HEADINGS.values()], rows, scenario.name))
    return made


def as_json(comparison: Comparison) -> dict[str, Any]:
    results = [
        {"scenario": scenario, "policy": policy, "tuning": cell.tuning}
        | {key: (one := cell.estimate(key)) and one._asdict() for key in (*HEADINGS, "campaign_tested_from")}
        for (scenario, policy), cell in sorted(comparison.cells.items())
    ]
    return {"seeds": list(comparison.seeds), "results": results, "against_vw": comparison.against_peer()}


def as_html(comparison: Comparison) -> str:
    sections = []
    if ratios := comparison.against_peer():
        figures = Stats([(f"{ratio:.2f}", name) for name, ratio in ratios.items()])
        sections.append(Section("Our regret, as a share of tuned Vowpal Wabbit's", [figures]))
    for scenario, table in zip(comparison.scenarios, tables(comparison), strict=True):
        tunings = [(policy, comparison.cells[scenario.name, policy].tuning) for policy in comparison.policies]
        blocks: list[str | Note | Stats | Table | Plot] = [
            scenario.description,
            Table(table.header, table.rows),
            *[f"The best tuning of {policy}: {tuning}." for policy, tuning in tunings if tuning],
            Plot(partial(_regret, comparison, scenario.name), "Regret a call so far."),
            Plot(partial(_trade_off, comparison, scenario.name), "Each point is one seed."),
            Plot(partial(_balls, comparison, scenario.name), "The number of balls.", 2.2),
        ]
        sections.append(Section(scenario.name, blocks))
    subtitle = f"Simulated calls. Means of {len(comparison.seeds)} seeds, with 95% confidence intervals."
    return render_report("Call screeners compared", subtitle, sections)


def _show(estimate: Estimate | None, metric: str) -> str:
    if estimate is None:
        return "-"
    spell = "{:.2f}".format if metric == "regret" else "{:.1%}".format
    return " ± ".join(spell(value) for value in estimate if value is not None)


def _curves(comparison: Comparison, scenario: str) -> list[tuple[str, str, Any]]:
    return [
        (
            policy,
            f"C{place}",
            np.mean([one.curve for one in comparison.cells[scenario, policy].results], axis=0).T,
        )
        for place, policy in enumerate(comparison.policies)
    ]


def _regret(comparison: Comparison, scenario: str, axes: "Axes") -> None:
    for policy, colour, (calls, lost, _) in _curves(comparison, scenario):
        axes.plot(calls, lost / calls, colour, label=policy)
    axes.set(xlabel="calls", ylabel="seconds", ylim=0)


def _balls(comparison: Comparison, scenario: str, axes: "Axes") -> None:
    for policy, colour, (calls, _, balls) in _curves(comparison, scenario):
        if balls.any():
            axes.plot(calls, balls, colour, label=policy)
    axes.set(xlabel="calls", ylabel="balls", ylim=0)


def _trade_off(comparison: Comparison, scenario: str, axes: "Axes") -> None:
    for policy in comparison.policies:
        metrics = [one.metrics for one in comparison.cells[scenario, policy].results]
        tested = [100 * (one.people_tested or 0) for one in metrics]
        axes.scatter(tested, [100 * (one.spam_rang or 0) for one in metrics], label=policy, alpha=0.8)
    axes.set(xlabel="people tested, %", ylabel="spam that rang, %")
