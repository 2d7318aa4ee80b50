"""Writing, reading, replaying and annotating recordings."""
