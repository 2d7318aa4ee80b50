ALTER TABLE lots ADD COLUMN replayed INTEGER NOT NULL DEFAULT 0;  -- written by `sorter replay`, which may replace it
ALTER TABLE setups ADD COLUMN classes TEXT NOT NULL DEFAULT '[]';  -- JSON: the model's, in the order of its scores
ALTER TABLE setups ADD COLUMN crop TEXT;  -- JSON: sorter.vision.crop.CropSpec

-- Each pictured item draws a number from 0 to 1. A sample holds every one of its items that drew less than `cutoff`.
CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    lot INTEGER NOT NULL REFERENCES lots ON DELETE CASCADE,
    product TEXT NOT NULL,
    accepted INTEGER NOT NULL,  -- of what went into a bin that is sold, or else of the rejects
    items INTEGER NOT NULL,  -- that drew
    area_mm2 REAL NOT NULL,
    cutoff REAL NOT NULL,  -- only ever falls; 0 once the disk cap has taken the pictures
    picture_bytes INTEGER NOT NULL DEFAULT 0,  -- estimated
    UNIQUE (lot, product, accepted)
);

-- One asking. Of the sample as it was then, every item below `below_draw` had been asked for by now.
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY,
    sample INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE,
    items INTEGER NOT NULL,
    last_sampled_item INTEGER NOT NULL,
    below_draw REAL NOT NULL
);
CREATE INDEX rounds_of_sample ON rounds (sample);

CREATE TABLE sampled_items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sample INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE,
    setup INTEGER NOT NULL,
    draw REAL NOT NULL,
    seen_at REAL NOT NULL,
    round INTEGER,  -- the last that asked for it; an item that was asked stays, whatever the cutoff
    name TEXT,  -- the id that it is asked by
    answer TEXT,
    answered_at REAL,  -- first; the same for all that were answered together
    answered_by TEXT,
    item BLOB NOT NULL,  -- sorter.records.batches.STORED_ITEM
    scores BLOB NOT NULL,  -- little-endian float32
    novelty REAL,
    png BLOB  -- the crop that was graded
);
CREATE INDEX sampled_by_draw ON sampled_items (sample, draw, round);
CREATE INDEX sampled_and_asked ON sampled_items (sample, name) WHERE name IS NOT NULL;

CREATE TABLE bin_samples (
    id INTEGER PRIMARY KEY,
    lot INTEGER NOT NULL REFERENCES lots ON DELETE CASCADE,
    product TEXT NOT NULL,
    bin TEXT NOT NULL,
    bin_items INTEGER NOT NULL,  -- that had gone into the bin by then
    at REAL NOT NULL,
    entered_by TEXT NOT NULL,
    unit TEXT NOT NULL CHECK (unit IN ('grams', 'counts')),
    amounts TEXT NOT NULL,  -- JSON, by the checker's names
    items REAL NOT NULL  -- in all; estimated where it was weighed and not counted
);
