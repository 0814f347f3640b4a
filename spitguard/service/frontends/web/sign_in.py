"""Links that sign a browser in. Each works once and briefly, so a copy in a history or a log is of no use."""

import hmac
import re
import time
from pathlib import Path

from spitguard.service.frontends.web.token_file import read_token

LINK_SECONDS = 600
ADDRESS_FILE = "console-address"

_CODE = re.compile(r"([0-9a-f]{1,16})-[0-9a-f]{32}")


def sign_in_link(url: str, token: str) -> str:
    """The code is in the fragment, which a browser sends to no server or proxy."""
    return f"{url}#sign-in={_code(token, time.time_ns() // 1000)}"


def link_for(directory: Path, url: str | None = None) -> str:
    """A link to the console of the service whose state is in `directory`."""
    try:
        url = url or (directory / ADDRESS_FILE).read_text().strip()
        return sign_in_link(url, read_token(directory))
    except FileNotFoundError:
        raise ValueError(f"no service is running on {directory}; give its directory as --state") from None


class Codes:
    """The codes in links. One made before this start is refused, because it may have been used."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._started = time.time()
        self._used: set[int] = set()

    def redeem(self, code: str) -> bool:
        if not (parts := _CODE.fullmatch(code)):
            return False
        made = int(parts[1], 16)
        fresh = made / 1e6 >= max(self._started, time.time() - LINK_SECONDS) and made not in self._used
        if not (fresh and hmac.compare_digest(code, _code(self._token, made))):
            return False
        self._used.add(made)
        return True


def _code(token: str, microseconds: int) -> str:
    signature = hmac.digest(token.encode(), f"sign-in {microseconds}".encode(), "sha256")
    return f"{microseconds:x}-{signature[:16].hex()}"
