import pytest

from spitguard.service.inbox import inbox


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "PAUSE_SECONDS", 0.02)
    return tmp_path / "state"
