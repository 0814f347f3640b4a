"""aiomqtt's client, made safe to share a loop with calls."""

import asyncio
from ssl import SSLContext
from typing import Any

import aiomqtt
from paho.mqtt.client import Client as Paho

from spitguard.service.fleet.messages import MAX_BYTES
from spitguard.service.fleet.settings import FleetSettings

_MAX_QUEUED = 200


class _Inbox(asyncio.Queue[aiomqtt.Message]):
    """Bounded in bytes as well as in count. What it drops, replication asks for again."""

    def put_nowait(self, message: aiomqtt.Message) -> None:
        if len(message.payload) <= MAX_BYTES and not self.full():
            super().put_nowait(message)


class Client(aiomqtt.Client):
    def __init__(self, settings: FleetSettings, node: str, tls: SSLContext | None) -> None:
        super().__init__(
            *settings.address,
            identifier=f"spitguard-{node}",
            username=settings.username,
            password=settings.password.get_secret_value() if settings.password else None,
            tls_context=tls,
            queue_type=_Inbox,
            max_queued_incoming_messages=_MAX_QUEUED,
            keepalive=15,
            timeout=5,
        )

    def _on_socket_register_write(self, client: Paho, userdata: Any, sock: Any) -> None:
        """aiomqtt's own watches the socket's number a moment later, when that may be a call's socket."""

        def watch() -> None:
            if (number := sock.fileno()) >= 0 and client.want_write():
                self._loop.add_writer(number, client.loop_write)

        self._loop.call_soon_threadsafe(watch)
