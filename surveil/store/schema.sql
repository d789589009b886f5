-- Format 1 of the index, to which format-2.sql and format-3.sql add. docs/formats.md describes it.
-- Columns ending in _s are seconds from the start of the source. `stored` and `used` are Unix times.

-- One analysis of one file, or one unbroken watch of one camera.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sha256 TEXT,                 -- NULL for a camera
    detector TEXT NOT NULL,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL,   -- of the model and the detector's settings
    settings TEXT NOT NULL,      -- JSON
    from_s REAL NOT NULL,
    to_s REAL,
    start REAL,                  -- Unix time of the source's first frame, if known
    duration_s REAL,             -- of the whole file, if known
    folder TEXT NOT NULL,
    complete INTEGER NOT NULL DEFAULT 0,
    owner TEXT,                  -- the lock of the command that is writing it
    checkpoint BLOB,
    log_zones TEXT,              -- the zones that counts.csv was written with
    stored REAL NOT NULL,
    used REAL NOT NULL           -- when a command last asked for this analysis
);
CREATE INDEX runs_by_content ON runs (sha256);

-- Copies of one file share a run, and each adds a name.
CREATE TABLE names (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    path BLOB NOT NULL,          -- as the file system spells it; empty for a camera
    UNIQUE (run, path)
);
CREATE INDEX names_by_name ON names (name);
CREATE INDEX names_by_path ON names (path);

CREATE TABLE hashes (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, sha256 TEXT NOT NULL) WITHOUT ROWID;

-- Up to a minute of frames of one size, packed.
CREATE TABLE blocks (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    frames INTEGER NOT NULL,
    frames_with_people INTEGER NOT NULL,
    detections INTEGER NOT NULL,
    peak INTEGER NOT NULL,
    stored REAL NOT NULL,
    packed_frames BLOB NOT NULL,
    packed_boxes BLOB NOT NULL,
    PRIMARY KEY (run, number)
);
CREATE INDEX blocks_by_time ON blocks (run, end_s, start_s, number, frames);
CREATE INDEX blocks_by_age ON blocks (run, stored);

CREATE TABLE tracks (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    id INTEGER NOT NULL,
    first_s REAL NOT NULL,
    last_s REAL NOT NULL,
    frames INTEGER NOT NULL,
    best_s REAL NOT NULL,
    x REAL NOT NULL,
    y REAL NOT NULL,
    w REAL NOT NULL,
    h REAL NOT NULL,
    best_score REAL NOT NULL,
    quality REAL NOT NULL,
    stored REAL NOT NULL,
    PRIMARY KEY (run, id)
) WITHOUT ROWID;
CREATE INDEX tracks_by_age ON tracks (run, stored);

CREATE TABLE events (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    peak_count INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    stored REAL NOT NULL,
    PRIMARY KEY (run, number)
) WITHOUT ROWID;
CREATE INDEX events_by_age ON events (stored);

CREATE TABLE gaps (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    stored REAL NOT NULL,
    PRIMARY KEY (run, start_s, kind)
) WITHOUT ROWID;

-- Every file that surveil made. Nothing else is ever deleted.
CREATE TABLE files (
    path TEXT PRIMARY KEY,       -- relative to the recordings folder
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    role TEXT NOT NULL,          -- clip, snapshot, reference or other
    number INTEGER,              -- the clip's event, or the snapshot's track
    start_s REAL,                -- the source time of its first frame
    size INTEGER,                -- NULL while it may still grow
    stored REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX files_by_use ON files (run, role, number);
CREATE INDEX files_by_age ON files (run, stored);
CREATE INDEX files_by_size ON files (size);
