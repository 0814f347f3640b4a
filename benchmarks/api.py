"""Screening over HTTP, beside the same server answering /healthz, under wrk."""

import re
import subprocess
from pathlib import Path

from benchmarks.figure import Figure
from tests.rig.invites import invite
from tests.rig.machine import program
from tests.rig.service import Service, service

_SCRIPT = """
local n, template = 0, [==[%s]==]
wrk.headers["Content-Type"] = "%s"
request = function()
    n = n + 1
    local body = template:gsub("CALLER", 3122000000 + n * 1571 %% 7000000):gsub("SERIAL", n)
    return wrk.format("POST", nil, nil, body)
end
"""
_BODIES = {
    "caller and callee": ('{"caller": "CALLER", "callee": "2025550100"}', "application/json"),
    "a raw INVITE": (invite("CALLER", call_id="SERIAL").decode(), "message/sip"),
}


def rate(running: Service, path: str, seconds: int, *options: object) -> float:
    command = [program("wrk"), "-t1", "-c16", f"-d{seconds}", "-H", f"Authorization: Bearer {running.token}"]
    said = subprocess.check_output(
        [*command, *map(str, options), f"http://127.0.0.1:{running.http}{path}"], text=True
    )
    assert "Non-2xx" not in said, said
    return float(re.findall(r"Requests/sec: *(\S+)", said)[0])


def run(folder: Path, quick: bool) -> list[Figure]:
    seconds, figures = 1 if quick else 10, []
    with service(folder, {"http.max_requests_per_second": 10**6}) as running:
        for name, body in _BODIES.items():
            (folder / "post.lua").write_text(_SCRIPT % body)
            constant = rate(running, "/healthz", seconds)
            ours = rate(running, "/v1/screen", seconds, "-s", folder / "post.lua")
            figures += [
                Figure(f"screening {name}", ours, "requests/s"),
                Figure(f"screening {name}, over a constant", ours / constant, "times", at_least=0.5),
            ]
    return figures
