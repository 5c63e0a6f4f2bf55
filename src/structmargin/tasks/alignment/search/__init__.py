"""The searches: scores in, outputs out."""
