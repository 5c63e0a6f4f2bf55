"""Tables: their schema, and the features that they give."""
