"""Linear and kernel scores from feature rows."""
