"""The [http] section of the settings."""

from urllib.parse import urlsplit

from pydantic import Field, field_validator

from spitguard.strict import StrictModel


class HttpSettings(StrictModel):
    """The console, the API and the metrics."""

    listen: str = Field("127.0.0.1:8060", description="The HOST:PORT of the console, API and metrics.")
    hosts: tuple[str, ...] = Field(
        (),
        description="Host names by which the console is reached, such as a reverse proxy's. "
        "IP addresses and localhost are always accepted.",
    )
    max_connections: int = Field(256, gt=0, description="HTTP connections open at once.")
    max_requests_per_second: int = Field(
        5000, gt=0, description="Requests with the token that are answered each second."
    )

    @field_validator("listen")
    @classmethod
    def _has_host_and_port(cls, listen: str) -> str:
        parts = urlsplit(f"//{listen}")
        if not parts.hostname or parts.port is None:
            raise ValueError(f"{listen!r} is not HOST:PORT, such as 127.0.0.1:8060")
        return listen
