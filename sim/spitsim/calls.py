"""A simulated call: what the gatekeeper sees, the truth behind it, and its luck, drawn in advance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from spitguard.bandit.policy import Action, Outcome
from spitsim.carriers import Signing
from spitsim.directory import CallerId
from spitsim.groups import Kind
from spitsim.servers import Server
from spitsim.words import Script

_TEST_SECONDS = {Action.PRESS_DIGIT: 8.0, Action.ENTER_CODE: 14.0, Action.SAY_REASON: 12.0}
_MESSAGE_SECONDS = 20.0


class Look(NamedTuple):
    """All that a sender's headers are made from."""

    route: Sequence[Server]
    signing: Signing
    caller_id: CallerId


class Outbound(NamedTuple):
    """A call that one of our lines made."""

    line: str
    number: str
    at: float


@dataclass(eq=False)
class Sender:
    """One person, one firm or one spam campaign."""

    id: str
    group: str
    kind: Kind
    look: Look
    answered: float
    mean_talk: float
    pass_chance: Mapping[Action, float]
    evades_after: int | None = None
    disguise: Callable[[int], Look] | None = None
    """Its look after so many changes of headers."""
    gives_up: float = 0.0
    refused: float = 0.0
    script: Script | None = None
    """None where nothing is listened to."""
    leaves_message: float = 0.0
    calls: int = 0
    """How many a campaign has placed at this site."""


@dataclass(slots=True)
class SimulatedCall:
    index: int
    at: float
    sender: Sender
    nth: int
    """Its place among its campaign's calls to this site, from 1; 0 for a wanted call."""
    callee: str
    look: Look
    noise: str
    """Random hex digits, for everything in the headers that varies by call."""
    signature_lost: bool
    aptitude: float
    """The caller passes each test whose pass chance is above this."""
    ring_seconds: float
    answered: bool
    talk_seconds: float
    """How long it lasts if it rings and is answered."""
    caller_hangs_up: bool
    end_seen: bool
    outbound: Sequence[Outbound] = ()
    """What our lines dialled since the call before this one."""

    @property
    def kind(self) -> Kind:
        return self.sender.kind

    @property
    def campaign(self) -> str | None:
        """The same at every site of one world. None for a wanted call."""
        return self.sender.id if self.nth else None

    @property
    def label_luck(self) -> float:
        """A person labels the call if the share of calls that are labelled is above this."""
        return self._luck(0)

    def _luck(self, draw: int) -> float:
        return int(self.noise[8 * draw : 8 * draw + 8], 16) / 2**32

    @property
    def leaves_message(self) -> bool:
        """Whether the caller says anything on failing a test."""
        sender = self.sender
        return self.aptitude < 1 - sender.gives_up and self._luck(1) < sender.leaves_message

    @property
    def transcript(self) -> str | None:
        """What is heard if the caller fails a test: "" for silence, None where nothing is listened to."""
        script = self.sender.script
        return script.heard(self.noise, self.leaves_message) if script else None

    @property
    def server(self) -> Server:
        route = self.look.route
        return route[int(self.noise[48:52], 16) % len(route)]

    @property
    def source(self) -> str:
        return self.server.address

    @property
    def call_id(self) -> str:
        return self.server.call_id(self.noise)

    @property
    def shown(self) -> tuple[str | None, str]:
        """The caller's number, None if withheld, and name."""
        return self.look.caller_id.show(int(self.noise[52:], 16))

    @property
    def invite(self) -> bytes:
        caller, name = self.shown
        extra = "" if caller else "Privacy: id\r\n"
        if caller and not self.signature_lost:
            extra = self.look.signing.header(caller, self.callee, self.at, self.noise)
        return self.server.invite(caller, name, self.callee, extra, self.noise)

    def after_failures(self, failures: int) -> "SimulatedCall":
        """This call as its campaign would place it after failing so many tests."""
        sender = self.sender
        if not (sender.disguise and sender.evades_after):
            return self
        return replace(self, look=sender.disguise(failures // sender.evades_after))

    def passes(self, action: Action) -> bool:
        return action is Action.ALLOW or self.aptitude < self.sender.pass_chance.get(action, 0.0)

    def rings(self, action: Action) -> bool:
        """Whether it is put through. A call that the callee refuses on hearing its reason is not."""
        refused = action is Action.SAY_REASON and self._luck(2) < self.sender.refused
        return self.passes(action) and not refused

    def outcome(self, action: Action) -> Outcome:
        tested = action in _TEST_SECONDS
        if not self.passes(action):
            return Outcome(passed=False, transcript=self.transcript) if tested else Outcome()
        if not self.rings(action):
            return Outcome(passed=True, answered=True, unwanted=True)
        passed = True if tested else None
        if not (self.answered and self.end_seen):
            return Outcome(passed, self.answered)
        return Outcome(passed, True, self.talk_seconds, "caller" if self.caller_hangs_up else "callee")

    def duration(self, action: Action) -> float:
        """Seconds from the INVITE until the outcome is known. A failed test takes two tries."""
        test = _TEST_SECONDS.get(action, 0.0)
        if not self.rings(action):
            return 2 * test + _MESSAGE_SECONDS * (self.leaves_message and not self.passes(action))
        return test + self.ring_seconds + self.answered * self.talk_seconds
