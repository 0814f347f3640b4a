-- Format version 1. Times are Unix seconds.

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- JSON values

-- The log. `calls` holds only what filters read and outcomes change, so that it is quick to scan.
CREATE TABLE calls (
    n INTEGER PRIMARY KEY,
    result TEXT NOT NULL,
    action TEXT NOT NULL,
    verdict TEXT,
    campaign TEXT,
    words TEXT NOT NULL,  -- caller, callee and name, case-folded, one a line
    at REAL NOT NULL,
    id TEXT NOT NULL UNIQUE,
    passed INTEGER,
    answered INTEGER,  -- NULL until the call's end is reported
    talk_seconds REAL,
    ended_by TEXT,
    note TEXT  -- why a call that was to be stopped or tested rang
);

CREATE TABLE details (
    n INTEGER PRIMARY KEY,
    call_id TEXT,
    caller TEXT,
    callee TEXT,
    name TEXT,
    source TEXT,
    rule TEXT,
    suspicion REAL,
    context BLOB NOT NULL,  -- JSON: the 16 fields
    explanation BLOB NOT NULL  -- JSON: [rewards by action, [[shared fields, calls, failed, weight], ...], note]
);

-- How many calls had each result, in each minute.
CREATE TABLE tallies (
    minute INTEGER, result TEXT, calls INTEGER NOT NULL, PRIMARY KEY (minute, result)
) WITHOUT ROWID;

CREATE TRIGGER retally AFTER UPDATE OF result ON calls WHEN old.result <> new.result BEGIN
    INSERT INTO tallies VALUES
        (CAST(old.at / 60 AS INTEGER), old.result, -1), (CAST(new.at / 60 AS INTEGER), new.result, 1)
    ON CONFLICT (minute, result) DO UPDATE SET calls = calls + excluded.calls;
END;

CREATE TABLE lists (
    entry TEXT PRIMARY KEY,
    verdict TEXT,  -- NULL once removed: the time of a removal outranks an older change from the fleet
    at REAL NOT NULL,
    origin TEXT  -- the fleet node that made the change; NULL for this one
) WITHOUT ROWID;

-- Edits that are saved and that the service has yet to take up, in the journal's form.
CREATE TABLE requests (n INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, body BLOB NOT NULL);

-- What was learned: the snapshot, then each journal entry after the snapshot's sequence number.
CREATE TABLE snapshot (sequence INTEGER NOT NULL, checksum INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE journal (
    sequence INTEGER PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL, origin TEXT, body BLOB NOT NULL
);

-- How far each other node's journal has been taken in.
CREATE TABLE cursors (origin TEXT PRIMARY KEY, sequence INTEGER NOT NULL) WITHOUT ROWID;

-- Digests of the calls that `replay` has learned from.
CREATE TABLE replayed (digest INTEGER PRIMARY KEY);

INSERT INTO facts VALUES ('node', '"' || lower(hex(randomblob(8))) || '"');
PRAGMA application_id=1397770580;  -- "SPIT"
