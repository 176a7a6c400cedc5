"""JSON Lines, or one JSON document of the same records."""
