"""A rendered machine, with the truth to score against."""
