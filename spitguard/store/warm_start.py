"""Leaving what a replay learned for the service."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson

from spitguard.screening.gatekeeper import Gatekeeper
from spitguard.store import learned
from spitguard.store.database import set_facts, transaction, writing
from spitguard.store.directory import claimed


@contextmanager
def learning_into(directory: Path, gate: Gatekeeper) -> Iterator[Callable[[int], bool]]:
    """Load `gate`, and save it when the block ends well. Gives a test of whether a call's digest is new."""
    with claimed(directory), writing(directory, claimed=True) as db, transaction(db):
        db.execute("PRAGMA cache_size=-65536")
        sequence = learned.restore(db, directory, gate)
        yield lambda digest: db.execute("INSERT OR IGNORE INTO replayed VALUES (?)", (digest,)).rowcount > 0
        learned.save_snapshot(db, sequence, orjson.dumps(gate.dump()))
        set_facts(db, {"region": gate.settings.region})
