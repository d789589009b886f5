-- What format 2 adds. A reader of format 1 makes its tables as temporary ones, and does without its indexes.

-- What is known of when a file began. `runs.start` is the outcome.
CREATE TABLE starts (
    sha256 TEXT PRIMARY KEY,
    own REAL,                    -- what the file says
    origin TEXT,                 -- where it says so
    given REAL,                  -- what the user says, with --start
    shift_s REAL NOT NULL
) WITHOUT ROWID;

-- Checksums of ever longer beginnings of a video track. Those of a file that has grown start with its old ones.
CREATE TABLE marks (
    sha256 TEXT NOT NULL,
    track INTEGER NOT NULL,
    marks BLOB NOT NULL,
    PRIMARY KEY (sha256, track)
);

-- `other` was watching the same camera when `run` began.
CREATE TABLE twins (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    other INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE
);
INSERT INTO twins
WITH cameras AS (SELECT id, name, start, stored FROM runs JOIN names ON run = id WHERE sha256 IS NULL)
SELECT a.id, b.id FROM cameras AS a JOIN cameras AS b USING (name) WHERE b.id < a.id AND a.start < b.stored;

-- Alerts that a receiver has not yet taken.
CREATE TABLE outbox (
    id TEXT NOT NULL,
    receiver TEXT NOT NULL,      -- its name, never its address
    camera TEXT,
    stored REAL NOT NULL,
    alert TEXT NOT NULL,         -- JSON
    picture BLOB,
    owner TEXT NOT NULL,
    PRIMARY KEY (id, receiver)
);

-- Files that the last scan of them could not read.
CREATE TABLE failures (
    path BLOB PRIMARY KEY,
    name TEXT NOT NULL,
    problem TEXT NOT NULL,
    start REAL,                  -- by its name
    stored REAL NOT NULL
);

-- What a place came to in one hour of a run. They can always be worked out again from the blocks.
CREATE TABLE tallies (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    key TEXT NOT NULL,           -- what it holds, and a digest of the shape
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    follows INTEGER NOT NULL,    -- the run whose tracks go on in this hour, or 0
    made REAL,                   -- NULL once no later result can change it
    data BLOB NOT NULL,
    PRIMARY KEY (run, key, start_s)
) WITHOUT ROWID;

-- Tracks that are not people. The user named those whose `after_run` and `after_track` are their own.
CREATE TABLE ignored (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    track INTEGER NOT NULL,
    after_run INTEGER NOT NULL,
    after_track INTEGER NOT NULL,
    PRIMARY KEY (run, track)
) WITHOUT ROWID;

-- How each of those looks. It outlasts its run, so that the camera goes on ignoring it.
CREATE TABLE likenesses (
    run INTEGER NOT NULL,
    track INTEGER NOT NULL,
    camera TEXT NOT NULL,
    kind TEXT NOT NULL,
    x REAL NOT NULL,             -- the box, in fractions of the frame
    y REAL NOT NULL,
    w REAL NOT NULL,
    h REAL NOT NULL,
    patch BLOB NOT NULL,         -- 24x24 bytes of grey, or none
    PRIMARY KEY (run, track)
);

CREATE INDEX tracks_by_time ON tracks (run, first_s);
CREATE INDEX tracks_by_length ON tracks (run, last_s - first_s);
CREATE INDEX events_by_time ON events (run, start_s);
CREATE INDEX events_by_length ON events (run, end_s - start_s);
CREATE INDEX gaps_by_length ON gaps (run, end_s - start_s);
