"""What a lab wants of a sample: each item's shape and colour, and their summary as a table and a page."""
