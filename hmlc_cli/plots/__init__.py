"""Figures from arrays. Nothing here needs a display."""
