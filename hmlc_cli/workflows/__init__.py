"""Jobs that join several methods."""
