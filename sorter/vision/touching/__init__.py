"""Telling touching items apart. Start with `splitter.py`."""
