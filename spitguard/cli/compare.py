"""`spitguard compare`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from spitguard.cli.shared import (
    POLICY_HELP,
    Calls,
    Changes,
    ChosenSeeds,
    Jobs,
    Json,
    Seeds,
    print_json,
    print_table,
    progress,
    seeds_to_run,
)

app = typer.Typer()


@app.command()
def compare(
    scenarios: Annotated[list[str] | None, typer.Argument(help="By default, the six spam scenarios.")] = None,
    policies: Annotated[list[str] | None, typer.Option("--policy", metavar="NAME", help=POLICY_HELP)] = None,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Compare ours with itself less each part.")
    ] = False,
    seeds: Seeds = 3,
    seed: ChosenSeeds = None,
    calls: Calls = None,
    changes: Changes = None,
    jobs: Jobs = None,
    report: Annotated[Path, typer.Option(metavar="FILE", help="The HTML report.")] = Path("compare.html"),
    rows: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each call, with the truth, as CSV.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run several policies on the very same simulated calls."""
    from spitsim import compare_report, contenders
    from spitsim.compare import SPAM_SCENARIOS, compare
    from spitsim.scenario import load_scenario, parse_changes

    changed = parse_changes(changes or ()) | ({"calls": calls} if calls else {})
    chosen = [load_scenario(name, changed) for name in scenarios or SPAM_SCENARIOS]
    to_run = seeds_to_run(seeds, seed)
    names = [contenders.OURS, *contenders.ABLATIONS] if ablate else []
    if not (ablate or policies):
        usual = [*contenders.DEFAULT, *[contenders.CEILING] * any(one.listens for one in chosen)]
        names = list(filter(contenders.is_installed, usual))
        if missing := [name for name in usual if name not in names]:
            typer.echo(f"Left out: {', '.join(missing)}. `pip install '.[peers]'` brings them.", err=True)
    names = list(dict.fromkeys([*names, *(policies or ())]))
    for name in names:  # so that a mistake, or a path that cannot be written, fails before the long run
        contenders.contender(name)
    for path in filter(None, (report, rows)):
        path.open("a").close()
    if rows and rows.samefile(report):
        raise ValueError("--rows and --report name the same file")
    with (
        rows.open("w", encoding="utf-8", newline="") if rows else nullcontext() as stream,
        progress("Comparing") as advance,
    ):
        comparison = compare(chosen, names, to_run, jobs or -1, advance, stream)
    report.write_text(compare_report.as_html(comparison), encoding="utf-8")
    if as_json:
        print_json(compare_report.as_json(comparison))
        return
    for scenario in chosen:
        for table in compare_report.tables(comparison, scenario):
            print_table(table.header, table.rows, table.title)
            print()
    if ratios := comparison.against_peer():
        print("Our regret over VW's:", ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items()))
    if excess := compare_report.above_ceiling(comparison):
        print(f"{compare_report.ABOVE_CEILING}:", ", ".join(f"{name} {ratio}" for ratio, name in excess))
    print(f"{compare_report.method(comparison)} The plots are in {report}.")
