"""Making sense of a table: its header, its columns and its layout."""
