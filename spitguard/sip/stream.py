"""Cutting a TCP stream into messages (RFC 3261 section 18.3)."""

import re

from spitguard.sip.message import BLANK_LINE, MAX_MESSAGE_BYTES, SipError, content_length

_CONTENT_LENGTH = re.compile(rb"\n(?:content-length|l)[ \t]*:\s*([^\r\n]*)", re.IGNORECASE)
_KEEP_ALIVE = re.compile(rb"[\r\n]*")


class StreamFramer:
    """Gives whole messages as their bytes arrive. After a SipError the stream cannot be followed further."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = 0
        self._length: int | None = None

    @property
    def buffered(self) -> int:
        """Bytes of a message that has not ended yet."""
        return len(self._buffer)

    @property
    def unfinished(self) -> bytes:
        """The message at which a SipError was raised, so that it can be answered."""
        return bytes(self._buffer)

    def feed(self, data: bytes) -> list[bytes]:
        self._buffer += data
        messages = []
        while (length := self._length or self._measure()) and length <= len(self._buffer):
            messages.append(bytes(self._buffer[:length]))
            del self._buffer[:length]
            self._searched, self._length = 0, None
        return messages

    def _measure(self) -> int | None:
        """The length of the next message, once its headers are in."""
        buffer = self._buffer
        if not self._searched and (keep_alive := _KEEP_ALIVE.match(buffer)):
            del buffer[: keep_alive.end()]
        if blank := BLANK_LINE.search(buffer, self._searched):
            stated = _CONTENT_LENGTH.search(buffer, 0, blank.start())
            body = content_length(stated[1].decode("latin-1").strip()) if stated else None
            self._length = blank.end() + (body or 0)
        else:
            self._searched = max(0, len(buffer) - 2)
        if (self._length or len(buffer)) > MAX_MESSAGE_BYTES:
            raise SipError(f"the message is longer than the limit of {MAX_MESSAGE_BYTES:,} bytes", 513)
        return self._length
