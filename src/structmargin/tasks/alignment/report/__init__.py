"""This task's part of the report."""
