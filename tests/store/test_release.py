"""A state directory that the released program itself has made."""

import json
import subprocess
import sys

import pytest

from tests.rig import service as rig
from tests.rig.machine import ROOT
from tests.rig.service import service, spitguard

RELEASE = "f738c13"
ROBOT, FRIEND, MARKED = "+14155550111", "+13125550100", "+16175550122"
REFUSED = "+16175550188"


@pytest.fixture
def release(tmp_path):
    """The command that runs it."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the release's commit")
    (folder := tmp_path / "release").mkdir()
    subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
    path = [str(folder), str(folder / "sim")]
    return [sys.executable, "-c", f"import sys; sys.path[:0] = {path}; import spitguard.cli as c; c.main()"]


def robot_calls(running, count):
    for _ in range(count):
        decision = running.api("/screen", {"caller": ROBOT, "callee": "2025550100"})
        end = {"answered": True, "talk_seconds": 3} if decision["action"] == "allow" else {"passed": False}
        running.api("/outcome", {"id": decision["id"], **end})


def test_it_opens_whole(tmp_path, release, monkeypatch):
    state = "--state", tmp_path / "state"
    with monkeypatch.context() as patch:
        patch.setattr(rig, "COMMAND", release)
        patch.setattr(rig, "as_toml", lambda settings: "")  # the rig's own include some that it lacks
        with service(tmp_path) as running:
            robot_calls(running, 30)
            running.api("/lists", {"entry": "+1900*", "verdict": "block"})
        with service(tmp_path) as running:
            robot_calls(running, 10)
            running.api("/outbound", {"caller": "101", "callee": "202-555-0117"})
            friend, marked = (running.api("/screen", {"caller": it})["id"] for it in (FRIEND, MARKED))
            running.api("/feedback", {"id": friend, "verdict": "wanted"})
            refused = running.api("/screen", {"caller": REFUSED})["id"]
            running.api("/outcome", {"id": refused, "unwanted": True})
            explained = running.api(f"/calls/{running.calls(ended=41)[39]['id']}")
            running.process.kill()
        spitguard("feedback", marked, "spam", *state)
        spitguard("allow", "+19005550101", *state)
        before = json.loads(spitguard("calls", "--json", *state).stdout)
    assert (tmp_path / "state" / "spitguard.db").read_bytes()[60:64] == b"\0\0\0\1"  # SQLite's user_version
    with service(tmp_path) as running:
        after = running.calls()[::-1]
        before[0]["verdict"] = "spam"
        assert len(after) == 43 and all(
            old.items() <= new.items() for old, new in zip(before, after, strict=True)
        )
        again = running.api(f"/calls/{explained.pop('call')['id']}")
        assert explained.items() <= again.items()
        callers = ROBOT, MARKED, FRIEND, "+19005550100", "+19005550101", "+12025550117"
        robot, marked, friend, blocked, allowed, dialled = (
            running.api("/screen", {"caller": caller, "callee": "2025550100"}) for caller in callers
        )
        assert "as 40 calls" in robot["reason"] and "allow" not in (robot["action"], marked["action"])
        assert [it["action"] for it in (friend, blocked, allowed)] == ["allow", "reject", "allow"]
        assert "marked as spam" in marked["reason"] and "marked as wanted" in friend["reason"]
        assert "marked as spam" in running.api("/screen", {"caller": REFUSED})["reason"]
        running.api("/feedback", {"id": refused, "verdict": "none"})
        assert "marked" not in running.api("/screen", {"caller": REFUSED})["reason"]
        assert "dialled" in dialled["reason"] and running.api("/status")["problems"] == []
