"""A real SMTP server and a webhook, on loopback, for notifications to reach."""

import base64
import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.rig.machine import free_port, wait_for


class Receiver:
    """`url` goes in notify.urls. Each of `received` has a `title`, a `body` and `files`, by name."""

    def __init__(self, port):
        self.port, self.received, self.tries = port, [], 0
        self.refuse = lambda notification: None
        """Gives the status with which to refuse one, or None."""

    def wait(self, count=1, seconds=30):
        wait_for(lambda: len(self.received) >= count, f"{count} notifications", seconds)
        return self.received

    def take(self, notification):
        self.tries += 1
        if not (status := self.refuse(notification)):
            self.received.append(notification)
        return status


class Mail:
    def __init__(self, envelope):
        self.to = envelope.rcpt_tos
        self.message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.title = str(self.message["subject"])
        self.body = self.message.get_body(("html", "plain")).get_content().replace("\r\n", "\n")
        self.files = {part.get_filename(): part.get_content() for part in self.message.iter_attachments()}


class Mailbox(Receiver):
    @property
    def url(self):
        return f"mailto://127.0.0.1:{self.port}?from=spitguard@example.org&to=owner@example.org"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        status = self.take(Mail(envelope))
        return f"{status} Refused" if status else "250 OK"


class Post:
    def __init__(self, content):
        self.title, self.body = content["title"], content["message"]
        self.files = {file["filename"]: base64.b64decode(file["base64"]) for file in content["attachments"]}


class Webhook(Receiver):
    @property
    def url(self):
        return f"json://127.0.0.1:{self.port}/hook/s3cret"


@contextmanager
def mailbox(port=None):
    box = Mailbox(port or free_port())
    server = Controller(box, "127.0.0.1", box.port, server_hostname="localhost", ready_timeout=30)
    server.start()
    try:
        yield box
    finally:
        server.stop()


@contextmanager
def webhook(port=None, read=lambda request, content: Post(json.loads(content))):
    """It reads Apprise's `json://`, unless given another way to `read`."""
    hook = Webhook(port or free_port())

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content = self.rfile.read(int(self.headers["content-length"]))
            self.send_response(hook.take(read(self, content)) or 200)
            self.send_header("content-length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", hook.port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hook
        finally:
            server.shutdown()
