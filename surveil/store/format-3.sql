-- What format 3 adds. A reader of an older format creates these tables as temporary ones.
-- Boxes are in fractions of the frame.

-- One row for each person track. A track that an older release stored has none.
CREATE TABLE track_motion (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    track INTEGER NOT NULL,
    motionless INTEGER NOT NULL, -- in every frame so far
    first_x REAL NOT NULL,
    first_y REAL NOT NULL,
    first_w REAL NOT NULL,
    first_h REAL NOT NULL,
    last_x REAL NOT NULL,
    last_y REAL NOT NULL,
    last_w REAL NOT NULL,
    last_h REAL NOT NULL,
    PRIMARY KEY (run, track)
) WITHOUT ROWID;

-- The appearance of a person track that is motionless or has stopped.
CREATE TABLE track_templates (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    track INTEGER NOT NULL,
    x REAL NOT NULL,
    y REAL NOT NULL,
    w REAL NOT NULL,
    h REAL NOT NULL,
    patch BLOB NOT NULL,         -- 24x24 bytes of grey
    PRIMARY KEY (run, track)
);

-- Tracks that are never ignored automatically. They keep a chain counted after retention deletes its moving track.
CREATE TABLE exempt_tracks (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    track INTEGER NOT NULL,
    PRIMARY KEY (run, track)
) WITHOUT ROWID;

-- The rows of `likenesses` that were learnt automatically.
CREATE TABLE automatic_likenesses (
    run INTEGER NOT NULL,
    track INTEGER NOT NULL,
    PRIMARY KEY (run, track)
) WITHOUT ROWID;

-- Boxes in which nothing is learnt, because the user undid an automatic entry there.
CREATE TABLE exempt_regions (
    camera TEXT NOT NULL,
    x REAL NOT NULL,
    y REAL NOT NULL,
    w REAL NOT NULL,
    h REAL NOT NULL
);

CREATE INDEX tracks_by_end ON tracks (run, last_s);
