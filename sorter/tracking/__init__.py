"""From sightings to items, each counted once."""
