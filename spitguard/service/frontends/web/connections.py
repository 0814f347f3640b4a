"""A bound on open connections that never locks out a client with the token."""

from collections.abc import Callable

from aiohttp.web import RequestHandler


class Connections:
    """At the limit, a new connection takes the place of the oldest, first of those that showed no token."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._trusted: dict[RequestHandler, bool] = {}

    def admit(self, make_connection: Callable[[], RequestHandler]) -> RequestHandler:
        if len(self._trusted) >= self._limit:
            self._make_room()
        connection = make_connection()
        self._trusted[connection] = False
        return connection

    def trust(self, connection: RequestHandler) -> None:
        self._trusted[connection] = True

    def _make_room(self) -> None:
        self._trusted = {one: trusted for one, trusted in self._trusted.items() if one.transport}
        if len(self._trusted) >= self._limit:
            oldest = min(self._trusted, key=self._trusted.__getitem__)
            del self._trusted[oldest]
            oldest.force_close()
