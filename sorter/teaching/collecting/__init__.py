"""Collecting pictures from the machine, recordings and photos."""
