"""Teaching sets, and what can be done with them without torch."""
