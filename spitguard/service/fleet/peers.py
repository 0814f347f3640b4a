"""Which nodes are heard, and whether they have our key."""

import logging
import time

log = logging.getLogger(__name__)

MAX_NODES = 256
_SILENCE_SECONDS = 10.0


class Peers:
    def __init__(self) -> None:
        self._heard: dict[bool, dict[str, float]] = {True: {}, False: {}}

    def hear(self, topic: str, our_key: bool) -> None:
        heard = self._lately(our_key)
        if our_key:
            self._heard[False].pop(topic, None)
        elif topic in self._lately(True):
            return
        elif not heard:
            log.warning("%r is signed with another screening.fleet_key, and is ignored", topic[:100])
        if topic in heard or len(heard) < MAX_NODES:
            heard[topic] = time.monotonic()

    def problem(self) -> str | None:
        """Nobody can tell which key is meant, so it is the problem of each node that is not in a majority."""
        strangers = len(self._lately(False))
        if strangers <= len(self._lately(True)):
            return None
        others = "another node" if strangers == 1 else f"{strangers} other nodes"
        return f"This node's screening.fleet_key differs from that of {others}, so they share nothing."

    def _lately(self, our_key: bool) -> dict[str, float]:
        since = time.monotonic() - _SILENCE_SECONDS
        heard = self._heard[our_key] = {topic: at for topic, at in self._heard[our_key].items() if at > since}
        return heard
