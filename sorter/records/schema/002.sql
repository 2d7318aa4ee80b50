ALTER TABLE lots ADD COLUMN simulated INTEGER NOT NULL DEFAULT 0;  -- some of it came from a simulated line
ALTER TABLE lots ADD COLUMN unseen_items REAL NOT NULL DEFAULT 0;  -- estimated to have gone by in missing frames
ALTER TABLE lots ADD COLUMN opened_order INTEGER NOT NULL DEFAULT 0;  -- rises with each opening, whatever the clock does
ALTER TABLE lots ADD COLUMN pruned_details INTEGER NOT NULL DEFAULT 0;  -- the cap took its sizes, throughput and events
