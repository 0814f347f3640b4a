"""`spitguard compare`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from spitguard.cli.shared import Calls, Changes, Jobs, Json, Seeds, print_json, print_table, progress

app = typer.Typer()


@app.command()
def compare(
    scenarios: Annotated[list[str] | None, typer.Argument(help="By default, the six spam scenarios.")] = None,
    policies: Annotated[
        list[str] | None, typer.Option("--policy", metavar="NAME", help="A policy's name, or FILE.py:NAME.")
    ] = None,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Compare ours with itself less each part.")
    ] = False,
    seeds: Seeds = 3,
    calls: Calls = None,
    changes: Changes = None,
    jobs: Jobs = None,
    report: Annotated[Path, typer.Option(metavar="FILE", help="The HTML report.")] = Path("compare.html"),
    as_json: Json = False,
) -> None:
    """Run several policies on the very same simulated calls."""
    from spitsim import compare_report, contenders
    from spitsim.compare import SPAM_SCENARIOS, compare
    from spitsim.scenario import load_scenario, parse_changes

    changed = parse_changes(changes or ()) | ({"calls": calls} if calls else {})
    chosen = [load_scenario(name, changed) for name in scenarios or SPAM_SCENARIOS]
    names = (
        [contenders.OURS, *contenders.ABLATIONS] if ablate else [] if policies else list(contenders.DEFAULT)
    )
    names = list(dict.fromkeys([*names, *(policies or ())]))
    if contenders.PEER in names and not find_spec("vowpalwabbit"):
        if policies:
            raise ValueError("vw needs the `peers` extra: pip install '.[peers]'")
        typer.echo("Vowpal Wabbit is left out; `pip install '.[peers]'` brings it.", err=True)
        names.remove(contenders.PEER)
    report.open("a").close()  # so that a path which cannot be written fails before the long run
    with progress("Comparing") as advance:
        comparison = compare(chosen, names, range(1, seeds + 1), jobs or -1, advance)
    report.write_text(compare_report.as_html(comparison), encoding="utf-8")
    if as_json:
        print_json(compare_report.as_json(comparison))
        return
    for table in compare_report.tables(comparison):
        print_table(table.header, table.rows, table.title)
        print()
    if ratios := comparison.against_peer():
        print("Our regret over VW's:", ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items()))
    print(f"Simulated; means of {seeds} seeds with 95% intervals. The plots are in {report}.")
