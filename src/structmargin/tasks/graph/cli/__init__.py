"""The `graph` task on the command line."""
