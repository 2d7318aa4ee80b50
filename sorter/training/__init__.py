"""Training and exporting networks. Only this package imports torch."""
