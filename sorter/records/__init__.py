"""Lots and their reports."""
