"""Finding items in a photo, with no stored background."""
