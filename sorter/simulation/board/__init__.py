"""The virtual ejector board."""
