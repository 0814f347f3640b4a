"""The command `notify`."""

from pathlib import Path
from typing import Annotated

import typer

from spitguard.cli.shared import ConfigFile

app = typer.Typer()
notify = typer.Typer(help="Work with notifications.", no_args_is_help=True)


@notify.command()
def test(
    file: Annotated[Path | None, typer.Argument(help="The settings file.")] = None, option: ConfigFile = None
) -> None:
    """Send a test notification to each of notify.urls. The status is 1 if any fails."""
    import asyncio
    import logging

    from spitguard.service.config import load_config
    from spitguard.service.health import Health
    from spitguard.service.notify.notification import Notification
    from spitguard.service.notify.notifier import Notifier

    if not (path := file or option):
        raise ValueError("give the settings file that has notify.urls")
    if not (settings := load_config(path).notify).enabled:
        raise ValueError(f"{path}: notify.urls is not set")
    logging.getLogger("spitguard").setLevel(logging.ERROR)  # what fails is printed below
    notifier = Notifier(settings, Health())
    asyncio.run(notifier.send(Notification("A test from spitguard", "Notifications reach you here.")))
    for destination in notifier.destinations:
        print(f"{destination.name}: {destination.fault or 'sent'}")
    raise typer.Exit(any(destination.fault for destination in notifier.destinations))


app.add_typer(notify, name="notify")
