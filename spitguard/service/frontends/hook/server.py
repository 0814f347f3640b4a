"""The service's end of the Kamailio hook: lines of words on a Unix socket.

screen SOURCE BASE64       answered by one of: allow ID | test ID TOKEN URI KEY | refuse STATUS PHRASE|REASON
dialled BASE64             one of our lines sent this INVITE
missed AT SOURCE URI FROM  a call that we were not told of; the URIs are in base64; SOURCE is - if ours
ping                       answered by pong, which shows that the lines before it have been acted on
ended ID START END WHO 607 START is 0 if nobody answered; WHO is caller, callee or nobody; 607 is 1 or 0
"""

import asyncio
import grp
import os
from binascii import a2b_base64
from collections.abc import AsyncIterator, Sized
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, cast

from spitguard.bandit.policy import Action, Outcome
from spitguard.screening.gatekeeper import Gatekeeper
from spitguard.screening.rules import rejection
from spitguard.service.calls.handoff import HandoffTokens
from spitguard.service.core import ScreeningService
from spitguard.service.frontends.b2bua.server import B2bua
from spitguard.service.frontends.hook.settings import HookSettings
from spitguard.sip.message import Message, SipError, parse_leniently

MAX_LINE = 100_000
_SIDES: dict[str, Literal["caller", "callee"]] = {"caller": "caller", "callee": "callee"}


class Hook:
    def __init__(self, core: ScreeningService, tokens: HandoffTokens, b2bua: B2bua | None) -> None:
        self.core, self._tokens, self._b2bua = core, tokens, b2bua

    def answer(self, line: bytes) -> str | None:
        match line.decode().split(" "):
            case ["screen", source, invite]:
                return self._screen(a2b_base64(invite), source)
            case ["ended", decision_id, start, end, who, unwanted]:
                answered = float(start) > 0
                talk = round(max(float(end) - float(start), 0), 3) if answered and who != "nobody" else None
                self.core.report(decision_id, Outcome(None, answered, talk, _SIDES.get(who), unwanted == "1"))
            case ["dialled", invite]:
                with suppress(SipError):
                    self.core.gate.note_invite_sent(parse_leniently(a2b_base64(invite)))
            case ["missed", at, source, uri, sender]:
                self._missed(float(at), source, _text(uri), _text(sender))
            case ["ping"]:
                return "pong"
            case _:
                raise ValueError("not a line of the hook's")
        return None

    def _screen(self, invite: bytes, source: str) -> str:
        core = self.core
        try:
            decision = core.gate.screen(parse_leniently(invite), source)
        except SipError:
            core.counts["sip_malformed"] += 1
            return "allow -"
        action = core.action_for(decision)
        if action is Action.REJECT:
            core.report(decision.id, Outcome())
            status, phrase, headers = rejection(core.gate.settings)
            return f"refuse {status} {phrase}|{dict(headers).get('Reason', '')}"
        if action is not Action.ALLOW:
            why = self._b2bua.why_no_test() if self._b2bua else "sip.listen is not set"
            if self._b2bua and not why:
                return (
                    f"test {decision.id} {self._tokens.issue(decision)} {self._b2bua.uri} {self._tokens.key}"
                )
            core.not_tested(decision, str(why))
        return f"allow {decision.id}"

    def _missed(self, at: float, source: str, uri: str, sender: str) -> None:
        self.core.counts["hook_missed"] += 1
        invite = Message.request("INVITE", uri, [("from", f"<{sender}>"), ("call-id", str(at))])
        with suppress(SipError):
            if source == "-":
                self.core.gate.note_invite_sent(invite, at)
            else:
                self._sorter.screen(invite, source, at)

    @cached_property
    def _sorter(self) -> Gatekeeper:
        """Picks out the past calls that our lines dialled, by the rules for live ones. It logs nothing."""
        gate = self.core.gate
        idle = {"drift": "off", "max_pending": 1, "allow": [], "block": []}
        sorter = Gatekeeper(gate.settings.model_copy(update=idle))
        sorter.on_outbound.append(gate.note_outbound)
        return sorter


def _text(encoded: str) -> str:
    return a2b_base64(encoded).decode(errors="surrogateescape")


@dataclass
class HookSocket:
    path: Path
    clients: Sized

    @property
    def problem(self) -> str | None:
        if not self.path.exists():
            return f"The hook's socket, {self.path}, is gone. Restart the service."
        return None if self.clients else f"Kamailio is not connected to {self.path}, so no call is screened."


class _Client(asyncio.Protocol):
    def __init__(self, hook: Hook, clients: dict["_Client", asyncio.Transport], limit: int) -> None:
        self._hook, self._clients, self._limit = hook, clients, limit
        self._rest = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = self._clients[self] = cast(asyncio.Transport, transport)
        if len(self._clients) > self._limit:
            self._clients.pop(next(iter(self._clients))).abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._clients.pop(self, None)

    def pause_writing(self) -> None:
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        try:
            for line in lines:
                if (reply := self._hook.answer(line)) and not self._transport.is_closing():
                    self._transport.write(reply.encode() + b"\n")
            if len(self._rest) > MAX_LINE:
                raise ValueError("the line is too long")
        except ValueError:
            self._hook.core.counts["hook_malformed"] += 1
            self._transport.abort()


@asynccontextmanager
async def serving_hook(settings: HookSettings, hook: Hook) -> AsyncIterator[HookSocket]:
    path = settings.socket
    assert path
    try:
        group = grp.getgrnam(settings.group).gr_gid if settings.group else -1
    except KeyError:
        raise ValueError(f"hook.group: there is no group {settings.group!r}") from None
    if path.exists() and (not path.is_socket() or await _is_live(str(path))):
        raise ValueError(f"hook.socket: {path} is in use")
    clients: dict[_Client, asyncio.Transport] = {}
    draft = path.with_name(f".{os.getpid()}")  # so that the socket never appears with a wider mode
    mask = os.umask(0o117)
    try:
        server = await asyncio.get_running_loop().create_unix_server(
            lambda: _Client(hook, clients, settings.max_connections), str(draft)
        )
        os.chown(draft, -1, group)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise ValueError(f"hook.socket: cannot make {path}: {error.strerror}") from None
    finally:
        os.umask(mask)
    try:
        yield HookSocket(path, clients)
    finally:
        path.unlink(missing_ok=True)
        server.close()
        for transport in list(clients.values()):
            transport.abort()


async def _is_live(path: str) -> bool:
    try:
        _, writer = await asyncio.open_unix_connection(path)
    except OSError:
        return False
    writer.close()
    return True
