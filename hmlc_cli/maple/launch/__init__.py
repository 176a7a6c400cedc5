"""Where processes run: their devices and nodes, and what they do together."""
