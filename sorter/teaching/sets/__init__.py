"""Sets of class folders: keeping, loading and splitting them."""
