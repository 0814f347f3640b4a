-- The names of the places in a row's JSON arrays. Layout 0 is format 1's.
CREATE TABLE layouts (id INTEGER PRIMARY KEY, names TEXT NOT NULL);
INSERT INTO layouts VALUES (0, '{
    "context": ["number", "prefix", "name", "attestation", "signer", "origination", "locality", "history",
        "address", "network", "domain", "user_agent", "header_order", "codecs", "call_id_shape", "sdp_shape"],
    "evidence": ["shared", "calls", "failed", "weight", "short"]
}');
ALTER TABLE details ADD COLUMN layout INTEGER NOT NULL DEFAULT 0;
ALTER TABLE journal ADD COLUMN layout INTEGER NOT NULL DEFAULT 0;
ALTER TABLE requests ADD COLUMN layout INTEGER NOT NULL DEFAULT 0;

ALTER TABLE details ADD COLUMN probability REAL;  -- with which the action was chosen
ALTER TABLE calls ADD COLUMN unwanted INTEGER;  -- the callee answered 607
ALTER TABLE calls ADD COLUMN marked_at REAL;  -- when the verdict was given, or taken back
CREATE INDEX calls_marked ON calls (n) WHERE verdict IS NOT NULL;

-- Why a call that was to be stopped or tested rang, and why a caller whom we answered was not put through.
ALTER TABLE calls RENAME COLUMN note TO not_tested;
ALTER TABLE calls ADD COLUMN not_connected TEXT;

-- The last call of the log that the snapshot has counted.
ALTER TABLE snapshot ADD COLUMN last_call INTEGER NOT NULL DEFAULT 0;

-- With a fleet key: what other nodes call an entry, and its place in this node's stream, NULL until it has one.
ALTER TABLE lists ADD COLUMN pseudonym TEXT;
ALTER TABLE lists ADD COLUMN sequence INTEGER;
CREATE UNIQUE INDEX lists_by_pseudonym ON lists (pseudonym) WHERE pseudonym IS NOT NULL;
CREATE INDEX lists_shared ON lists (sequence) WHERE pseudonym IS NOT NULL AND (origin IS NULL OR verdict IS NULL);

-- How far each stream of each other node has been taken in, and the starts of that node that were heard of.
ALTER TABLE cursors RENAME TO journal_cursors;
CREATE TABLE cursors (
    origin TEXT, stream TEXT, sequence INTEGER NOT NULL, runs TEXT NOT NULL, PRIMARY KEY (origin, stream)
) WITHOUT ROWID;
INSERT INTO cursors SELECT origin, 'journal', sequence, '' FROM journal_cursors;
DROP TABLE journal_cursors;
