"""This task's pictures."""
