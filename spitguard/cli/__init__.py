"""The `spitguard` command. Each module adds its commands, and imports what is heavy only when one runs."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

app = typer.Typer(
    help="A self-learning gatekeeper against VoIP spam.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in (
    "demo",
    "simulate",
    "replay",
    "serve",
    "calls",
    "lists",
    "console",
    "config",
    "recipes",
    "compare",
    "study",
):
    if find_spec(f"{__name__}.{name}"):
        app.add_typer(import_module(f"{__name__}.{name}").app)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    """Run a command. Bad input ends it with the cause and status 2, not with a traceback."""
    try:
        app()
    except (ValueError, OSError) as error:
        print(f"spitguard: {error}", file=sys.stderr)
        sys.exit(2)
