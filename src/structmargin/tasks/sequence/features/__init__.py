"""From this task's inputs to feature rows."""
