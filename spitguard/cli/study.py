"""`spitguard study`."""

from enum import StrEnum
from importlib import import_module

import typer

from spitguard.cli.shared import (
    Calls,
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


class Study(StrEnum):
    CAMPAIGNS = "campaigns"
    DRIFT = "drift"
    LABELS = "labels"
    FLEET = "fleet"


@app.command()
def study(
    name: Study,
    seeds: Seeds = 3,
    seed: ChosenSeeds = None,
    calls: Calls = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Run an experiment on simulated calls."""
    from spitsim.studies.plan import Plan

    chosen = seeds_to_run(seeds, seed)
    try:
        module = import_module(f"spitsim.studies.{name}")
    except ModuleNotFoundError as error:
        raise ValueError(f"{error}: this study needs the `peers` extra, pip install '.[peers]'") from None
    with progress("Simulating") as advance:
        tables = module.study(Plan(chosen, calls, jobs or -1, advance))
    if as_json:
        print_json({t.title: [dict(zip(t.header, row, strict=True)) for row in t.rows] for t in tables})
        return
    for table in tables:
        print_table(table.header, table.rows, table.title)
        print()
    print(f"Simulated, with seeds {', '.join(map(str, chosen))}.")
