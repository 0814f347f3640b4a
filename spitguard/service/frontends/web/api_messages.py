"""The endpoints for the messages that callers left."""

from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from pydantic import Field

from spitguard.screening.triage.folder import Folder
from spitguard.service.frontends.web.api_log import Page
from spitguard.service.frontends.web.api_screening import Text
from spitguard.service.frontends.web.backend import Backend
from spitguard.service.frontends.web.operation import File, Operations
from spitguard.store import messages
from spitguard.store.messages import KeptMessage, MessageFilter, NoSuchMessage

operations = Operations("messages")

_UNKNOWN = {404: "No message has that id."}


class MessageQuery(Page):
    folder: Folder | None = None
    search: Text | None = Field(
        None, description="A number in any spelling, or part of a name or transcript."
    )
    since: float | None = Field(None, description="Only messages from this time on.")
    before: float | None = Field(None, description="Only messages whose `at` is below this.")


@operations.at("GET", "/messages")
async def find_messages(backend: Backend, query: MessageQuery) -> list[KeptMessage]:
    """List messages, newest first."""
    return await backend.read(messages.find_messages, MessageFilter(**dict(query)))


@operations.at("GET", "/messages/{name}", refusals=_UNKNOWN)
async def read_message(backend: Backend, name: str) -> KeptMessage:
    """One message."""
    return await backend.read(messages.get_message, name)


@operations.at("DELETE", "/messages/{name}", refusals=_UNKNOWN)
async def delete_message(backend: Backend, name: str) -> None:
    """Delete a message and its audio."""
    await backend.edit(_delete, backend.core.store.directory, name)


@operations.at(
    "GET",
    "/messages/{name}/audio",
    refusals={404: "No message has that id, or it has no audio."},
    file_type="audio/wav",
)
async def read_audio(backend: Backend, name: str) -> File:
    """A message's WAV file. Fetching it counts as hearing the message."""
    store = backend.core.store
    audio = await backend.read(_audio, store.directory, name)
    with suppress(OSError):  # a full disk keeps nobody from listening
        await store.change(messages.mark_heard, [name])
    return File(f"{name}.wav", audio)


def _audio(db: Connection, directory: Path, name: str) -> bytes:
    if wav := messages.get_message(db, name).wav(directory):
        with suppress(FileNotFoundError):
            return wav.read_bytes()
    raise NoSuchMessage(f"message {name} has no audio")


def _delete(db: Connection, directory: Path, name: str) -> None:
    messages.delete(db, directory, [messages.get_message(db, name).id])
