"""`spitguard evaluate`."""

import math
from dataclasses import asdict
from typing import Annotated

import typer

from spitguard.cli.shared import POLICY_HELP, ConfigFile, Json, State, directory, print_json, print_table
from spitguard.text import printable

app = typer.Typer()

_ESTIMATES = {
    "logged": "the service, as logged",
    "ips": "the policy, by IPS",
    "doubly_robust": "the policy, doubly robust",
    "gain": "its gain, doubly robust",
}


@app.command()
def evaluate(
    policy: Annotated[str, typer.Option(metavar="NAME", help=POLICY_HELP)],
    state: State = None,
    config: ConfigFile = None,
    talk_cap: Annotated[
        float | None, typer.Option(min=1, metavar="SECONDS", help="Count longer calls as this long.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For a policy that explores at random.")] = 1,
    as_json: Json = False,
) -> None:
    """Estimate another policy's reward from the service's log."""
    from spitguard.bandit.actions import DTMF_TESTS, TESTS
    from spitguard.service.config import load_config
    from spitguard.store.database import reading
    from spitguard.store.log_trials import tests_chosen, trials
    from spitsim import off_policy
    from spitsim.contenders import untuned

    loaded = load_config(config)
    settings = loaded.screening
    other = untuned(policy, settings.reward, seed)
    with reading(directory(state or loaded.store.directory)) as db:
        offered = settings.tests or {*DTMF_TESTS, *tests_chosen(db)}
        tests = [test for test in TESTS if test in offered]
        found = off_policy.evaluate(trials(db), other, settings.reward, tests, talk_cap or math.inf)
    estimates = {key: getattr(found, key) for key in _ESTIMATES}
    if as_json:
        print_json(
            {"policy": policy} | asdict(found) | {key: one._asdict() for key, one in estimates.items()}
        )
        return
    rows = [
        [_ESTIMATES[key], f"{mean:.2f}", f"{low:.2f} to {high:.2f}"]
        for key, (mean, low, high) in estimates.items()
    ]
    print_table(["", "reward, s a call", "95% interval"], rows, f"{policy}, on {found.calls:,} logged calls")
    print(f"Effective sample size: {found.effective_sample_size:,.0f}.")
    print(
        f"Left out: {found.settled_by_rule:,} that rules settled, and {found.no_outcome:,} with no outcome."
    )
    for warning in found.warnings:
        print("Warning:", printable(warning))
