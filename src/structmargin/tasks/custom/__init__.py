"""A user's own structure."""
