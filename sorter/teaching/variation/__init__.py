"""Crops that are varied or made up, for training."""
