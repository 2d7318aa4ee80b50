"""Scoring and comparing models and products."""
