"""Two opposed cameras' sightings into one item each."""
