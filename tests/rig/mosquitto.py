"""Mosquitto on loopback, and a listener to all that is said on it."""

import getpass
import socket
from contextlib import contextmanager

from paho.mqtt.client import CallbackAPIVersion, Client

from tests.rig.machine import program, running, wait_for


@contextmanager
def broker(folder, port, settings="allow_anonymous true"):
    config = folder / "mosquitto.conf"
    config.write_text(f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\n{settings}\n")
    with (
        running([program("mosquitto"), "-c", config], folder / "mosquitto.log") as child,
        socket.socket() as probe,
    ):
        wait_for(lambda: probe.connect_ex(("127.0.0.1", port)) == 0, "Mosquitto")
        yield child


@contextmanager
def listening(port):
    """Gives the client, and a list that fills with each topic and payload."""
    client, heard, subscribed = Client(CallbackAPIVersion.VERSION2), [], []
    client.on_message = lambda _, __, message: heard.append((message.topic, message.payload))
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    try:
        wait_for(lambda: subscribed, "the subscription")
        yield client, heard
    finally:
        client.disconnect()
        client.loop_stop()
