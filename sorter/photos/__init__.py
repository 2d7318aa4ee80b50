"""Counting, measuring and grading stills."""
