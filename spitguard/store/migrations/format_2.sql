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
ALTER TABLE calls ADD COLUMN marked_at REAL;  -- when the verdict was given

-- Why a call that was to be stopped or tested rang, and why a caller whom we answered was not put through.
ALTER TABLE calls RENAME COLUMN note TO not_tested;
ALTER TABLE calls ADD COLUMN not_connected TEXT;

-- The last call of the log that the snapshot has counted.
ALTER TABLE snapshot ADD COLUMN last_call INTEGER NOT NULL DEFAULT 0;
