"""What a notification says of messages."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from spitguard.service.notify.notification import Notification
from spitguard.store.messages import KeptMessage
from spitguard.text import printable

MAX_LISTED, MAX_FILES, MAX_AUDIO_BYTES = 50, 20, 7_000_000  # in Base64, under the 10 MB that Postfix takes
_LONGEST_NAME, _LONGEST_TRANSCRIPT, _LONGEST_EXCERPT = 80, 4000, 400


def about(messages: Sequence[KeptMessage], state: Path | None) -> Notification:
    """With the audio that is in the `state` directory, if that is given."""
    if len(messages) > 1:
        return _several(f"{len(messages):,} messages from screened callers", "", messages, state)
    (message,) = messages
    title = f"Message from {_caller(message)}"
    return Notification(title, _entry(message, _LONGEST_TRANSCRIPT), _audio(messages, state))


def digest(messages: Sequence[KeptMessage], spam: int, state: Path | None) -> Notification:
    title = f"Daily digest: {len(messages):,} message{'s' * (len(messages) != 1)}"
    return _several(title, f"Filed as spam in the last day: {spam:,}." * bool(spam), messages, state)


def _several(title: str, note: str, messages: Sequence[KeptMessage], state: Path | None) -> Notification:
    listed = messages[-MAX_LISTED:]
    cut = f"These are the latest {MAX_LISTED}; `spitguard messages` lists all." * (
        len(listed) < len(messages)
    )
    entries = [_entry(message, _LONGEST_EXCERPT) for message in listed]
    return Notification(title, "\n\n".join(filter(None, [cut, *entries, note])), _audio(listed, state))


def _entry(message: KeptMessage, longest: int) -> str:
    if message.transcript:
        said = f'"{_line(message.transcript, longest)}"'
    else:
        said = "(not transcribed)" if message.transcript is None else "(no words were made out)"
    lines = [
        f"From: {_caller(message)}" + (f" ({_line(message.name, _LONGEST_NAME)})" if message.name else ""),
        f"Line: {_line(message.callee or 'unknown', _LONGEST_NAME)}",
        f"Time: {datetime.fromtimestamp(message.at).astimezone():%Y-%m-%d %H:%M %Z}, {message.seconds:.0f} s",
        f"Said: {said}",
        f"ID: {message.id}",
    ]
    return "\n".join(lines)


def _caller(message: KeptMessage) -> str:
    return _line(message.caller or "an unknown number", _LONGEST_NAME)


def _line(text: str, longest: int) -> str:
    """With no line break, so that a caller cannot write a line of ours."""
    return printable(text[:longest]) + "..." * (len(text) > longest)


def _audio(messages: Sequence[KeptMessage], state: Path | None) -> list[Path]:
    files: list[Path] = []
    room = MAX_AUDIO_BYTES
    for message in messages:
        if state and (path := message.wav(state)) and message.audio_bytes <= room and len(files) < MAX_FILES:
            files.append(path)
            room -= message.audio_bytes
    return files
