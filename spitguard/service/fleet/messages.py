"""What nodes say to each other, and the signature by which they know each other."""

import hmac
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, TypeAdapter

from spitguard.bandit.policy import Action, Outcome
from spitguard.screening.fields import SCHEMA

VERSION = 1
MAX_ITEMS = 100
MAX_BYTES = 1 << 20
_SIGNATURE = 32

Node = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Sequence = Annotated[int, Field(ge=0, lt=2**62)]
Time = Annotated[float, Field(ge=0, lt=2**33)]
Value = Annotated[str, Field(max_length=512)]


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


class Journal(_Part):
    """All that a node has to share from its entries after `after`, up to `upto`. Empty, it is a heartbeat."""

    v: Literal[1] = 1
    type: Literal["journal"] = "journal"
    node: Node
    after: Sequence
    upto: Sequence
    items: list[Item] = Field(max_length=MAX_ITEMS)


class Want(_Part):
    """Asks `of` to send its journal again, from after `after`."""

    v: Literal[1] = 1
    type: Literal["want"] = "want"
    node: Node
    of: Node
    after: Sequence


_MESSAGE: TypeAdapter[Journal | Want] = TypeAdapter(Annotated[Journal | Want, Field(discriminator="type")])


class Seal:
    """A message is a JSON object whose first 42 bytes, `{"sig":"…",`, hold an HMAC of the rest."""

    def __init__(self, key: SecretStr) -> None:
        self._key = hmac.digest(key.get_secret_value().encode(), b"spitguard fleet messages", "sha256")

    def close(self, message: Journal | Want) -> bytes:
        return self._signed(message.model_dump_json().encode()[1:])

    def open(self, payload: bytes) -> Journal | Want:
        """A ValueError for anything that is not a well-formed message from a holder of the key."""
        rest = payload[len(b'{"sig":"",') + _SIGNATURE :]
        if len(payload) > MAX_BYTES or not hmac.compare_digest(payload, self._signed(rest)):
            raise ValueError("the signature is wrong")
        return _MESSAGE.validate_json(payload)

    def _signed(self, rest: bytes) -> bytes:
        return b'{"sig":"%s",%s' % (hmac.digest(self._key, rest, "sha256").hex()[:_SIGNATURE].encode(), rest)
