"""The [hook] section of the settings."""

import os
from pathlib import Path

from pydantic import Field, field_validator

from spitguard.service.part import PartSettings

_LONGEST_SOCKET_PATH = 107


class HookSettings(PartSettings):
    """The socket through which Kamailio asks about calls."""

    module = "spitguard.service.frontends.hook.server"

    socket: Path | None = Field(
        None,
        description="The Unix socket that Kamailio's hook connects to, such as /run/spitguard/hook.sock. "
        "When not set there is none.",
    )
    group: str | None = Field(
        None, description="The one group that may use the socket. When not set, the service's own."
    )
    max_connections: int = Field(
        512, gt=0, description="Connections open at once. Each Kamailio process holds one."
    )

    @property
    def enabled(self) -> bool:
        return self.socket is not None

    @field_validator("socket")
    @classmethod
    def _can_be_bound(cls, path: Path | None) -> Path | None:
        return path and socket_path(path)


def socket_path(path: Path) -> Path:
    """`path` as the service and Kamailio, which run in different directories, can both use it."""
    if not path.is_absolute():
        raise ValueError(f"the socket needs an absolute path, not {str(path)!r}")
    if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
        raise ValueError(f"a socket's path may have at most {_LONGEST_SOCKET_PATH} bytes")
    return path
