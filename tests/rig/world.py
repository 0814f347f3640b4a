"""An endpoint under a clock that the test moves."""

from types import SimpleNamespace

from spitguard.sip.endpoint import Endpoint
from spitguard.sip.incoming import IncomingLeg
from spitguard.sip.message import parse
from spitguard.sip.transport import Hop

PEER = Hop("UDP", "127.0.0.1", 5060)


class World:
    """The clock, the wire and the owner of every leg."""

    def __init__(self):
        self.now, self.timers, self.sent, self.ends = 0.0, {}, [], []
        self.endpoint = Endpoint(self, self, self.answer)

    def time(self):
        return self.now

    def call_later(self, delay, callback):
        self.timers[key := object()] = self.now + delay, callback
        return SimpleNamespace(cancel=lambda: self.timers.pop(key, None))

    def run_out(self):
        while self.timers:
            self.now, callback = self.timers.pop(min(self.timers, key=lambda key: self.timers[key][0]))
            callback()
        table = self.endpoint.table
        assert not (table.servers or table.clients or table.ended or self.endpoint.legs)

    def send(self, data, hop):
        message = parse(data)
        self.sent.append((self.now, message.method or message.status))

    def address(self, hop):
        return "127.0.0.1", 5070

    def answer(self, transaction):
        IncomingLeg(self.endpoint.table, self.endpoint.legs, transaction, self).answer(200)

    def on_end(self, leg, cause):
        self.ends.append((self.now, cause))

    def times(self, what):
        return [at for at, sent in self.sent if sent == what]
