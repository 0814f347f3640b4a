ALTER TABLE calls ADD COLUMN wanted REAL;  -- triage's chance that what the caller said was wanted
ALTER TABLE calls ADD COLUMN shadow INTEGER NOT NULL DEFAULT 0;  -- it was to ring, whatever was decided

-- What stopped callers said. Each one's audio is in messages/<id>.wav.
CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    decision_id TEXT NOT NULL,
    call_id TEXT NOT NULL,
    caller TEXT,
    callee TEXT,
    name TEXT,
    at REAL NOT NULL,
    seconds REAL NOT NULL,
    folder TEXT NOT NULL,  -- `triaged`, unless a person's verdict says otherwise
    triaged TEXT,  -- NULL while it waits to be filed
    verdict TEXT,
    audio_bytes INTEGER NOT NULL,  -- 0 if there is no file
    kept_from REAL NOT NULL,  -- when its retention began, by a clock that does not trust a jump
    rang_at REAL,  -- when its line was called to play it
    not_played TEXT,  -- why one that was for `ring` was not played
    heard_at REAL,  -- when it was played, or its audio first fetched
    notified_at REAL,
    recording TEXT,  -- by fingerprint
    transcript TEXT,
    origin BLOB  -- JSON: its decision, and whether the test was failed. NULL once it is transcribed and filed
);
CREATE INDEX messages_by_time ON messages (at);
CREATE INDEX messages_by_decision ON messages (decision_id);
CREATE INDEX messages_unjudged ON messages (at) WHERE origin IS NOT NULL;
CREATE INDEX messages_unnotified ON messages (at) WHERE notified_at IS NULL AND folder <> 'spam';
