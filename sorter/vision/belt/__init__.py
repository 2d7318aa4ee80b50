"""Finding items on a belt whose background is known."""
