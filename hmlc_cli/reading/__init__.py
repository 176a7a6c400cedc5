"""From a user's file to cells: open, parse, describe and shape."""
