"""The [http] section of the settings."""

from pydantic import Field

from spitguard.service.addresses import HostPort
from spitguard.service.part import PartSettings


class HttpSettings(PartSettings):
    """The console, the API and the metrics."""

    module = "spitguard.service.frontends.web.server"

    listen: HostPort = Field("127.0.0.1:8060", description="The HOST:PORT of the console, API and metrics.")
    hosts: tuple[str, ...] = Field(
        (),
        description="Host names by which the console is reached, such as a reverse proxy's. "
        "IP addresses and localhost are always accepted.",
    )
    max_connections: int = Field(256, gt=0, description="HTTP connections open at once.")
    max_requests_per_second: int = Field(
        5000, gt=0, description="Requests with the token that are answered each second."
    )
