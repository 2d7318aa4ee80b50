"""Frames with their times."""
