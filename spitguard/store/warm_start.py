"""Leaving what a replay learned for the service."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spitguard.screening.gatekeeper import Gatekeeper
from spitguard.store import recovery, snapshot
from spitguard.store.database import NoState, fact, reading, set_facts, transaction, writing
from spitguard.store.directory import claimed


def stored_region(directory: Path) -> str | None:
    with suppress(NoState), reading(directory) as db:
        region: str | None = fact(db, "region")
        return region
    return None


@contextmanager
def learning_into(directory: Path, gate: Gatekeeper) -> Iterator[Callable[[int], bool]]:
    """Load `gate`, and save it when the block ends well. Gives a test of whether a call's digest is new."""
    with claimed(directory), writing(directory, claimed=True) as db, transaction(db):
        db.execute("PRAGMA cache_size=-65536")
        sequence = recovery.restore(db, gate)
        yield lambda digest: db.execute("INSERT OR IGNORE INTO replayed VALUES (?)", (digest,)).rowcount > 0
        snapshot.save(db, sequence, snapshot.encode(gate))
        set_facts(db, {"region": gate.settings.region})
