"""spitguard's hook, loaded by Kamailio's app_python3. It uses the standard library alone.

Whatever goes wrong here, the call rings: the script reads `$var(spitguard)`, which stays "allow".
Every method returns 1, because 0 would drop the call.
"""

from __future__ import annotations

import socket
import time
from typing import Any

import KSR

SOCKET = "/run/spitguard/hook.sock"
DEADLINE_SECONDS = 0.05
BREAK_SECONDS = 1.0
"""How long the service is left alone after it failed to answer."""

# Base64, as one byte that is not UTF-8 would raise; and cut, as Kamailio encodes no more than this.
MESSAGE = "$(mb{s.substr,0,48000}{s.encode.base64})"


class Hook:
    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._broken_until = 0.0

    def child_init(self, rank: int) -> int:
        self._socket = None
        return 0

    def screen(self, message: Any, source: str) -> int:
        verdict, _, rest = self._exchange(f"screen {source} {KSR.pv.get(MESSAGE)}", True).partition(" ")
        if verdict == "refuse":
            values = [rest[:3], *rest[4:].split("|", 1)]
            names = ["status", "phrase", "reason"]
        else:
            values, names = rest.split(), ["id", "mark", "uri"]
        for name, value in zip(names, values):  # noqa: B905 - `strict` needs Python 3.10
            KSR.pv.sets(f"$var(spitguard_{name})", value)
        if verdict in ("refuse", "test"):
            KSR.pv.sets("$var(spitguard)", verdict)
        return 1

    def dialled(self, message: Any) -> int:
        self._exchange(f"dialled {KSR.pv.get(MESSAGE)}", False)
        return 1

    def ended(self, message: Any, words: str) -> int:
        self._exchange(f"ended {words}", False)
        return 1

    def _exchange(self, line: str, answered: bool) -> str:
        """The answer, or "" if none came in time."""
        now = time.monotonic()
        if now < self._broken_until:
            return ""
        for stale in (True, False) if self._socket else (False,):
            try:
                return self._talk(line.encode() + b"\n", answered, now + DEADLINE_SECONDS)
            except OSError as error:
                if self._socket:  # or else a late reply would answer the next INVITE
                    self._socket.close()
                    self._socket = None
                if not (stale and isinstance(error, ConnectionError)):
                    self._broken_until = now + BREAK_SECONDS
                    KSR.warn(f"spitguard does not answer on {SOCKET} ({error}), so calls ring unscreened\n")
                    break
        return ""

    def _talk(self, line: bytes, answered: bool, deadline: float) -> str:
        if self._socket is None:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(DEADLINE_SECONDS)
            self._socket.connect(SOCKET)
        self._socket.sendall(line)
        reply = b""
        while answered and not reply.endswith(b"\n"):
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
            if not (part := self._socket.recv(4096)):
                raise ConnectionResetError("closed")
            reply += part
        return reply.decode().rstrip("\n")


def mod_init() -> Hook:
    return Hook()
