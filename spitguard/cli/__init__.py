"""The `spitguard` command. Each module adds its commands, and imports what is heavy only when one runs."""

import os
import sys

import typer

from spitguard.cli import calls, compare, lists, replay, serve, setup, simulate, study
from spitguard.text import printable

app = typer.Typer(
    help="A self-learning gatekeeper against VoIP spam.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (simulate, replay, serve, calls, lists, setup, compare, study):
    app.add_typer(module.app)


def main() -> None:
    """Run a command. Bad input ends it with the cause and status 2, not with a traceback."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our arrays are small, and idle threads spin
    try:
        app()
    except (ValueError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else str(error)
        print("spitguard:", "\n".join(map(printable, cause.splitlines())), file=sys.stderr)
        sys.exit(2)
