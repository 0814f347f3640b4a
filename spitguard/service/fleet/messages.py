"""What nodes say to each other, and the signature by which they know each other."""

import hmac
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, TypeAdapter

from spitguard.bandit.policy import Action, Outcome
from spitguard.screening.fields import SCHEMA
from spitguard.store.replication import END_OF_TIME, RUNS_KEPT

VERSION = 1
MAX_ITEMS = 100
MAX_BYTES = 1 << 20
_OPENING, _SIGNATURE = b'{"sig":"', 32

Node = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Sequence = Annotated[int, Field(ge=0, lt=2**62)]
Time = Annotated[float, Field(ge=0, le=END_OF_TIME)]
Value = Annotated[str, Field(max_length=512)]
StreamName = Literal["journal", "lists"]


class _Part(BaseModel):
    """Keys that a later version adds are ignored."""

    model_config = ConfigDict(allow_inf_nan=False)


class SharedLesson(_Part):
    kind: Literal["lesson"] = "lesson"
    sequence: Sequence
    id: Value
    at: Time
    began: Time | None
    context: tuple[Value | None, ...] = Field(min_length=len(SCHEMA.names), max_length=len(SCHEMA.names))
    action: Action
    outcome: Outcome | None
    spam: bool | None
    callee: Value | None


class SharedEntry(_Part):
    kind: Literal["list"] = "list"
    sequence: Sequence
    at: Time
    entry: Value
    verdict: Literal["allow", "block"] | None


Item = Annotated[SharedLesson | SharedEntry, Field(discriminator="kind")]


class Page(_Part):
    """All that one of a node's streams holds after `after`, up to `upto`. Empty, it is a heartbeat."""

    v: Literal[1] = 1
    type: StreamName
    node: Node
    after: Sequence
    upto: Sequence
    items: list[Item] = Field(max_length=MAX_ITEMS)
    runs: list[tuple[Node, Sequence]] = Field([], max_length=RUNS_KEPT)
    """The node's latest starts, oldest first: a random name for each, and where the stream then stood."""


class Want(_Part):
    """Asks `of` to send a stream again, from after `after`."""

    v: Literal[1] = 1
    type: Literal["want"] = "want"
    node: Node
    of: Node
    stream: StreamName = "journal"
    after: Sequence


_MESSAGE: TypeAdapter[Page | Want] = TypeAdapter(Annotated[Page | Want, Field(discriminator="type")])


class WrongKey(ValueError):
    """A message looks like a node's, but is not signed with our key."""


class Seal:
    """A message is a JSON object whose first 42 bytes, `{"sig":"…",`, hold an HMAC of the rest."""

    def __init__(self, key: SecretStr) -> None:
        self._key = hmac.digest(key.get_secret_value().encode(), b"spitguard fleet messages", "sha256")

    def close(self, message: Page | Want) -> bytes:
        return self._signed(message.model_dump_json().encode()[1:])

    def open(self, payload: bytes) -> Page | Want:
        """A ValueError for anything that is not a well-formed message from a holder of the key."""
        if len(payload) > MAX_BYTES or not payload.startswith(_OPENING):
            raise ValueError("it is no node's message")
        if not hmac.compare_digest(payload, self._signed(payload[len(_OPENING + b'",') + _SIGNATURE :])):
            raise WrongKey
        return _MESSAGE.validate_json(payload)

    def _signed(self, rest: bytes) -> bytes:
        return b'{"sig":"%s",%s' % (hmac.digest(self._key, rest, "sha256").hex()[:_SIGNATURE].encode(), rest)
