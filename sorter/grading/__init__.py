"""From crops and sizes to grades and outlets."""
