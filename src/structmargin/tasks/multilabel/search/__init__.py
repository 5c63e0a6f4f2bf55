"""Searches for the best and the most violated sets of labels, from scores alone."""
