"""The record of how a model's data is read."""

from typing import Any

# The reading options that were given and what training found out, by name. A model stores it, so each value is JSON.
Reading = dict[str, Any]
