"""Teaching a model; the only package that imports torch."""
