"""Opening and writing files, and the formats that several tasks read."""
