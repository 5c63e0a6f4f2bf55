"""This task on the command line."""
