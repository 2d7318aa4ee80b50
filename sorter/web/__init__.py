"""The operator's page and the plant's signals."""
