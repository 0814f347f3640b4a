"""The commands for the allow and block lists."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING, Annotated

import typer

from spitguard.cli.shared import Region, State, directory, print_table
from spitguard.text import printable

if TYPE_CHECKING:
    from spitguard.screening.lists import ListAction

app = typer.Typer()
lists = typer.Typer(help="Show, export and remove from the lists.", no_args_is_help=True)

Numbers = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NUMBER]...", help="Numbers in any spelling, or prefixes such as +1900*."),
]
File = Annotated[
    Path | None, typer.Option("--file", metavar="FILE", help="A CSV, vCard or XML file of numbers.")
]


@contextmanager
def editing(state: Path | None, create: bool = True) -> Iterator[Connection]:
    """When the block is left, its edits are on disk and any running service has taken them up."""
    from spitguard.store.database import reading, writing
    from spitguard.store.edits import await_service

    if not create:
        with reading(directory(state)):
            pass
    with writing(directory(state)) as db:
        yield db
    if not await_service(directory(state)):
        typer.echo("It is saved, but the service has not taken it up yet; see its log.", err=True)


@app.command()
def allow(numbers: Numbers = None, file: File = None, state: State = None, region: Region = None) -> None:
    """Always let these numbers ring."""
    _put("allow", numbers, file, state, region)


@app.command()
def block(numbers: Numbers = None, file: File = None, state: State = None, region: Region = None) -> None:
    """Reject these numbers."""
    _put("block", numbers, file, state, region)


@lists.command()
def remove(numbers: Numbers = None, state: State = None, region: Region = None) -> None:
    """Take numbers off whichever list they are on, even if another node of the fleet put them there."""
    from spitguard.screening.lists import entry
    from spitguard.store.edits import edit_lists
    from spitguard.store.shared_lists import is_listed

    with editing(state, create=False) as db:
        entries = [
            text if is_listed(db, text) else entry(text, _region(db, region)) for text in numbers or ()
        ]
        if absent := [one for one in entries if not is_listed(db, one)]:
            raise ValueError(f"{min(absent)} is on neither list; one in the settings file is removed there")
        edit_lists(db, entries, None)
    print(printable(f"Removed {_some(entries)}."))


@lists.command()
def show(state: State = None) -> None:
    """Print both lists, less the entries of the settings file."""
    print_table(("number", "list"), _entries(state))


@lists.command()
def export(state: State = None) -> None:
    """Print both lists as CSV, which `allow --file` and `block --file` read."""
    from spitguard.files.contacts import write_contacts

    write_contacts(sys.stdout, _entries(state))


app.add_typer(lists, name="lists")


def _put(
    verdict: "ListAction",
    numbers: list[str] | None,
    file: Path | None,
    state: Path | None,
    region: str | None,
) -> None:
    from spitguard.files.contacts import read_contacts
    from spitguard.screening.lists import real_entry
    from spitguard.store.edits import edit_lists

    if not (numbers or file):
        raise ValueError("give a number, or --file")
    refused, elsewhere = [], 0
    with editing(state) as db:
        region = _region(db, region)
        entries = [real_entry(text, region, literal=True) for text in numbers or ()]
        if file:
            contacts = read_contacts(file, region, verdict)
            entries, refused = entries + contacts.on(verdict), contacts.refused
            elsewhere = len(contacts.entries) - len(contacts.on(verdict))
        edit_lists(db, entries, verdict)
    for line in refused:
        typer.echo(f"Skipped {line}", err=True)
    if elsewhere:
        typer.echo(f"Skipped {elsewhere:,} that the file puts on the other list.", err=True)
    print(printable(f"On the {verdict} list: {_some(entries)}."))


def _region(db: Connection, given: str | None) -> str:
    """By default, that of the service which last used the directory."""
    from spitguard.screening.numbers import known_region
    from spitguard.store.database import fact

    return known_region(given or fact(db, "region", "US"))


def _some(entries: list[str]) -> str:
    return ", ".join(entries) if 0 < len(entries) <= 5 else f"{len(entries):,} entries"


def _entries(state: Path | None) -> list[tuple[str, "ListAction"]]:
    from spitguard.store.database import reading
    from spitguard.store.edits import find_entries

    with reading(directory(state)) as db:
        return sorted((one.entry, one.verdict) for one in find_entries(db)[1])
