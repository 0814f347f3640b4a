"""Puts messages on disk, from threads. What the disk will not take waits in memory and is tried again."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from sqlite3 import Connection
from typing import Any, TypeVar

from spitguard.screening.triage.folder import Folder
from spitguard.service.inbox.draft import Draft, Held
from spitguard.service.inbox.settings import MessageSettings
from spitguard.service.store_writer import StoreWriter
from spitguard.store import message_files, message_limits, messages

log = logging.getLogger(__name__)

Result = TypeVar("Result")

MOST_UNWRITTEN_BYTES = 100_000_000
"""Of audio that may wait in memory for a disk that is full."""
_HOUR = 3600


class Archive:
    def __init__(self, store: StoreWriter, settings: MessageSettings, retention_seconds: float) -> None:
        self.changed = asyncio.Event()
        self._store, self._directory = store, store.directory
        self._settings, self._retention = settings, retention_seconds
        self._unsaved: dict[Held, None] = {}
        self._error: OSError | None = None
        self._expired_at = self._swept_at = self._missed_at = -math.inf
        self._unnotified = 0
        self._thread = ThreadPoolExecutor(1, "messages")  # one, so that a file's writes keep their order
        self._turn = asyncio.Lock()

    def problem(self) -> str | None:
        if self._error:
            return f"Messages wait in memory, since they cannot be saved: {self._error}"
        if time.monotonic() - self._missed_at < 24 * _HOUR:
            return "Unheard messages were deleted for room; raise messages.max_messages or max_megabytes."
        return None

    def on_thread(self, work: Callable[..., Result], *arguments: Any) -> "asyncio.Future[Result]":
        return asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    def save_draft(self, draft: Draft) -> None:
        """A write that fails costs nothing yet: the draft has all its audio, and the next one makes it up."""
        with suppress(RuntimeError):  # the service has stopped
            self._thread.submit(
                lambda: message_files.extend_draft(
                    self._directory, draft.id, draft.origin.encoded, draft.audio
                )
            )

    async def save(self, held: Held) -> None:
        """Returns once it is on disk, or has been left to `retry`."""
        async with self._turn:
            self._unsaved[held] = None
            try:
                await self._write(held)
            except OSError as error:
                if not self._error:
                    log.error("messages cannot be saved, and wait in memory: %s", error)
                self._error = error
                self._shed()
            else:
                self._unsaved.pop(held, None)
                self._error = self._error if self._unsaved else None

    async def retry(self) -> None:
        for held in sorted(self._unsaved, key=_is_spam):
            await self.save(held)
            if held in self._unsaved and not held.has_row:
                break

    def is_behind(self) -> bool:
        return bool(self._unsaved)

    async def tidy(self) -> None:
        """Apply the limits that are due, and notice messages that a mark has moved out of spam."""
        now, before = time.monotonic(), self._store.now - self._retention
        due = now - self._expired_at > min(60, self._retention / 100)
        if due and not await self._store.change(self._apply_limits):
            self._expired_at = now
        if now - self._swept_at > _HOUR:
            await self._store.query(message_limits.expire_strays, self._directory, before)
            self._swept_at = now
        earlier, self._unnotified = self._unnotified, await self._store.query(messages.count_unnotified)
        if self._unnotified > earlier:
            self.changed.set()

    async def close(self) -> None:
        await self.retry()
        if self._unsaved:
            log.error("%d messages could not be saved whole: %s", len(self._unsaved), self._error)
        await asyncio.to_thread(self._thread.shutdown)

    async def _write(self, held: Held) -> None:
        """The row is written even if the audio cannot be, so that the message is listed and notified."""
        message, no_room = held.message, None
        if held.unwritten and not held.deleted:
            try:
                message.audio_bytes = await self.on_thread(
                    message_files.write_wav, self._directory, message.id, held.unwritten
                )
                held.unwritten = b""
            except OSError as error:
                no_room = error
        saved = replace(message)
        held.deleted = not await self._store.change(self._write_row, held, saved)
        held.has_row = True
        if held.deleted:
            await self.on_thread(message_files.remove, self._directory, message.id)
            return
        if saved.filed:
            self.changed.set()
        if no_room:
            raise no_room
        await self.on_thread(message_files.remove_draft, self._directory, message.id)

    def _write_row(self, db: Connection, held: Held, message: messages.KeptMessage) -> bool:
        if not held.has_row:
            messages.add(db, message, self._store.now, held.origin.encoded if held.origin else None)
        exists = held.once or messages.update(db, message)
        if message.filed:
            self._make_room(db)
        return exists

    def _make_room(self, db: Connection) -> None:
        most, most_bytes = self._settings.max_messages, self._settings.max_megabytes * 1e6
        if message_limits.make_room(db, self._directory, most, most_bytes):
            self._missed_at = time.monotonic()

    def _apply_limits(self, db: Connection) -> bool:
        if more := message_limits.expire(db, self._directory, self._store.now, self._retention):
            return more
        self._make_room(db)
        return False

    def _shed(self) -> None:
        """Bound what waits in memory. Spam gives way first, and then the newest."""
        size = 0
        for count, held in enumerate(sorted(self._unsaved, key=_is_spam), 1):
            size += len(held.unwritten)
            if size > MOST_UNWRITTEN_BYTES:
                held.unwritten = b""
            if count > self._settings.max_messages:
                del self._unsaved[held]


def _is_spam(held: Held) -> bool:
    return held.message.folder is Folder.SPAM
