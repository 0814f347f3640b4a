"""Which change to a fleet's list entry stands."""

import time

import pytest
from pydantic import SecretStr

from spitguard.screening.pseudonyms import pseudonymiser
from spitguard.store import shared_lists
from spitguard.store.database import writing
from spitguard.store.edits import edit_lists

KEY, NUMBER = SecretStr("k" * 32), "+16175550101"
PSEUDONYM = pseudonymiser(KEY)(NUMBER)


@pytest.fixture
def db(tmp_path):
    with writing(tmp_path) as db:
        yield db


def hear(db, verdict, seconds_ahead):
    change = shared_lists.Change(PSEUDONYM, verdict, time.time() + seconds_ahead, "0" * 16, PSEUDONYM)
    shared_lists.merge(db, change)
    return change


def rows(db):
    return db.execute("SELECT entry, verdict FROM lists").fetchall()


@pytest.mark.parametrize(
    ("own", "theirs", "seconds_ahead", "left"),
    [
        ("block", None, 1, (PSEUDONYM, None)),
        ("block", None, -60, (NUMBER, "block")),
        ("block", "allow", 1, (NUMBER, "block")),
        ("allow", None, 1, (NUMBER, "allow")),
        ("allow", "block", 1, (NUMBER, "allow")),
    ],
)
def test_of_our_own_entries_another_node_can_only_lift_a_block(db, own, theirs, seconds_ahead, left):
    shared_lists.note_key(db, KEY)
    edit_lists(db, [NUMBER], own)
    hear(db, theirs, seconds_ahead)
    assert rows(db) == [left]


def test_a_removal_outranks_a_block_from_a_clock_that_is_ahead(db):
    shared_lists.note_key(db, KEY)
    block = hear(db, "block", 365 * 86_400)
    edit_lists(db, [NUMBER], None)
    assert shared_lists.merge(db, block) == []
    assert rows(db) == [(PSEUDONYM, None)]


def test_format_1_s_removal_of_a_fleet_block_takes_effect(db):
    db.execute("INSERT INTO lists (entry, verdict, at, origin) VALUES (?, 'block', 1, 'a')", (PSEUDONYM,))
    edit_lists(db, [NUMBER], None)
    assert [change[:2] for change in shared_lists.note_key(db, KEY)] == [(PSEUDONYM, None)]
    assert rows(db) == [(PSEUDONYM, None)]


def test_a_new_key_drops_the_old_one_s_pseudonyms_and_shares_our_entries_again(db):
    shared_lists.note_key(db, KEY)
    hear(db, "block", 0)
    edit_lists(db, ["+1900*"], "block")
    shared_lists.number(db, 0, 10)
    shared_lists.note_key(db, SecretStr("n" * 32))
    assert rows(db) == [("+1900*", "block")]
    assert shared_lists.unnumbered(db, 10) == ["+1900*"]
