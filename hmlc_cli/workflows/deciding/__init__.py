"""Turning scores into answers."""
