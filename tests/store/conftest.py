import sqlite3
from contextlib import asynccontextmanager, closing

import pytest

from spitguard.service.app import started
from spitguard.service.config import load_config
from tests.rig.machine import ROOT


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def old(state):
    """Format 1: 30 calls of a robot in a snapshot, 10 more in the journal, and one list entry."""
    state.mkdir()
    with closing(sqlite3.connect(file := state / "spitguard.db")) as db:
        db.executescript((ROOT / "tests" / "store" / "format-1.sql").read_text())
        db.execute("PRAGMA journal_mode=WAL")
    return file


@pytest.fixture
def serving(state):
    """Starts the service in this process, and gives its core."""

    @asynccontextmanager
    async def start(options=(), directory=state):
        config = load_config(
            None, {"http.listen": "127.0.0.1:0", "store.directory": directory, **dict(options)}
        )
        async with started(config) as service:
            yield service.core

    return start
