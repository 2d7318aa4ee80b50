-- Times named *_at are seconds since 1970, UTC.

CREATE TABLE lots (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,  -- the name, without regard to letter case
    name TEXT NOT NULL,
    automatic INTEGER NOT NULL DEFAULT 0,  -- nobody named it
    started_at REAL NOT NULL,
    ended_at REAL,
    lost_items INTEGER NOT NULL DEFAULT 0,  -- never written, so in no count
    lost_events INTEGER NOT NULL DEFAULT 0,
    pruned_items INTEGER NOT NULL DEFAULT 0,  -- still in every count, but no longer in `item_batches`
    pruned_pictures INTEGER NOT NULL DEFAULT 0,
    removed_at REAL  -- the disk cap has left only this row
);

-- What was in force for some of a lot's items.
CREATE TABLE setups (
    id INTEGER PRIMARY KEY,
    lot INTEGER NOT NULL REFERENCES lots ON DELETE CASCADE,
    since_at REAL NOT NULL,
    product TEXT NOT NULL,
    model TEXT,
    model_sha256 TEXT,
    line TEXT NOT NULL,
    calibration TEXT,
    grades TEXT NOT NULL,  -- JSON: [[name, outlet, saleable], ...], in the order of the items' grade numbers
    product_settings TEXT NOT NULL,  -- JSON
    line_settings TEXT NOT NULL,  -- JSON
    UNIQUE (lot, since_at)
);

CREATE TABLE item_batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    setup INTEGER NOT NULL REFERENCES setups ON DELETE CASCADE,
    items INTEGER NOT NULL,
    clock_at REAL NOT NULL,  -- add it to an item's seen_s and arrives_s
    rows BLOB NOT NULL  -- sorter.records.batches.STORED_ITEM
);
CREATE INDEX batches_of_setup ON item_batches (setup);

-- The next three are totals, written in the same transaction as the items that they count.
CREATE TABLE counts (
    setup INTEGER REFERENCES setups ON DELETE CASCADE,
    grade TEXT,
    outcome TEXT,
    reason TEXT,
    items INTEGER NOT NULL,
    area_mm2 REAL NOT NULL,
    PRIMARY KEY (setup, grade, outcome, reason)
) WITHOUT ROWID;

CREATE TABLE sizes (
    setup INTEGER REFERENCES setups ON DELETE CASCADE,
    is_width INTEGER,  -- or length
    grade_number INTEGER,
    from_tenths_mm INTEGER,  -- in steps of 0.1 mm up to 10 mm, then 0.5 mm
    items INTEGER NOT NULL,
    PRIMARY KEY (setup, is_width, grade_number, from_tenths_mm)
) WITHOUT ROWID;

CREATE TABLE throughput (
    lot INTEGER REFERENCES lots ON DELETE CASCADE,
    from_at INTEGER,  -- five seconds a row
    outcome INTEGER,
    items INTEGER NOT NULL,
    PRIMARY KEY (lot, from_at, outcome)
) WITHOUT ROWID;

CREATE TABLE periods (
    lot INTEGER REFERENCES lots ON DELETE CASCADE,
    kind TEXT CHECK (kind IN ('sorting', 'unsorted', 'interrupted')),
    from_at REAL,
    cause TEXT,
    seconds REAL,  -- not known of an interruption
    ongoing INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (lot, kind, from_at, cause)
) WITHOUT ROWID;
CREATE INDEX ongoing_periods ON periods (ongoing) WHERE ongoing;

CREATE TABLE alarms (
    lot INTEGER REFERENCES lots ON DELETE CASCADE,
    at REAL NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('alarm', 'warning')),
    code TEXT NOT NULL,
    cause TEXT NOT NULL,
    remedy TEXT NOT NULL
);
CREATE INDEX alarms_of_lot ON alarms (lot);

CREATE TABLE changes (
    lot INTEGER REFERENCES lots ON DELETE CASCADE,
    at REAL NOT NULL,
    what TEXT NOT NULL,
    old TEXT NOT NULL,  -- JSON
    new TEXT NOT NULL,  -- JSON
    changed_by TEXT NOT NULL
);
CREATE INDEX changes_of_lot ON changes (lot);

CREATE TABLE pictures (
    id INTEGER PRIMARY KEY,
    lot INTEGER NOT NULL REFERENCES lots ON DELETE CASCADE,
    grade TEXT NOT NULL,
    draw REAL NOT NULL,  -- random; a grade keeps its lowest draws
    item_id INTEGER NOT NULL,
    confidence REAL,
    outcome TEXT NOT NULL,
    png BLOB NOT NULL
);
CREATE INDEX pictures_of_grade ON pictures (lot, grade, draw);
